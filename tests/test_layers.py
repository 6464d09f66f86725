"""The folders of the engine include only those below them, and no front end includes another."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = re.findall(r"add_subdirectory\(src/(\w+)\)", (ROOT / "CMakeLists.txt").read_text())
FRONT_ENDS = {"cli": "cli", "api": "hotrow", "python/native": "python"}


def includes_below(folder):
    for source in (ROOT / folder).rglob("*"):
        if source.suffix in (".h", ".cpp", ".cu", ".cuh"):
            for name in re.findall(r'#include "(\w+/[^"]*)"', source.read_text()):
                yield source.relative_to(ROOT), name


def strays(folder, allowed):
    found = list(includes_below(folder))
    assert found
    return [(source, name) for source, name in found if name.split("/")[0] not in allowed]


def test_every_folder_is_a_layer():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "src").iterdir())


def test_a_layer_includes_only_earlier_ones():
    for place, layer in enumerate(LAYERS):
        assert strays(f"src/{layer}", [*LAYERS[: place + 1], "hwy"]) == []


def test_front_ends_are_siblings():
    for folder, own in FRONT_ENDS.items():
        assert strays(folder, [*LAYERS, own]) == []


def test_only_what_imitates_other_programs_knows_the_binary_task():
    knowing = {
        str(source)
        for source, name in includes_below("src")
        if name.startswith("task/binary/") and source.parts[1] != "task"
    }
    assert knowing == {"src/report/script_lines.cpp"}
