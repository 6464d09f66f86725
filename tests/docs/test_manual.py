"""The manual's commands work, its options exist, and its site builds with no broken link."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from pages import PAGES, ROOT, blocks_of

HOTROW = Path(os.environ.get("HOTROW", ROOT / "build/hotrow")).absolute()


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("samples")


@cache
def help_of(*words):
    return subprocess.run([HOTROW, *words], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=name_of)
def test_the_commands_of_a_page_work(page, store, tmp_path):
    for folder in ("examples", "compat"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    variables = os.environ | {
        "PATH": f"{HOTROW.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "build/python"),
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
        "ORT_DISABLE_TELEMETRY": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    log = tmp_path / "page.log"
    with log.open("w") as output:
        command = [sys.executable, Path(__file__).with_name("pages.py"), page, store]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=variables, stdout=output, stderr=output, process_group=0
        )
    try:
        assert process.wait(900) == 0, log.read_text()[-6000:]
    finally:
        # A page may leave its server running.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_that_cannot_run_here_have_only_real_options(page):
    code = "".join(block.code for block in blocks_of(page) if block.why_not_run)
    for command, rest in re.findall(r"\bhotrow ([a-z]+)\b(.*)", code.replace("\\\n", " ")):
        known = set(re.findall(r"--\w+", help_of(command, "--help")))
        assert set(re.findall(r"--\w+", rest.partition("#")[0])) <= known


def test_the_options_page_is_the_programs_own():
    page = (ROOT / "docs/reference/options.md").read_text()
    assert page == help_of("--help=markdown"), "Run `make docs`."
    assert re.findall(r"\| `--\w+`[^|]*\|  \|", page) == [], "Give these options a help text."


def test_the_site_builds_with_no_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_pages_that_other_files_name_exist():
    listed = subprocess.run(
        ["git", "grep", "-ohE", r"docs/[a-z/-]+\.(md|svg|png)(#[a-z0-9-]+)?", ":!tests/fixtures"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    ).stdout.split()
    assert listed
    for link in set(listed):
        path, _, anchor = link.partition("#")
        assert (ROOT / path).exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", (ROOT / path).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
