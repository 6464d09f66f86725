import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_layer_includes_a_later_one():
    folders = re.findall(r"add_subdirectory\((.*)\)", (ROOT / "CMakeLists.txt").read_text())
    order = [Path(folder).name for folder in folders]
    assert {path.name for path in (ROOT / "src").iterdir()} < set(order)
    upward = [
        f"{path.relative_to(ROOT)} includes {used}/"
        for place, folder in enumerate(folders)
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".h", ".cpp", ".cu", ".cuh"}
        for used in re.findall(r'#include "(\w+)/', path.read_text())
        if used in order[place + 1 :]
    ]
    assert upward == []
