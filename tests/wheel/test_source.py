"""Builds from source, where the system has nothing to build with."""

import os
import re
import subprocess
from pathlib import Path

from user import BWRAP, ROOT, User

DEVELOPMENT = [
    "/usr/include",
    "/usr/lib/gcc",
    "/usr/lib/cmake",
    "/usr/lib/x86_64-linux-gnu/cmake",
    "/usr/share/cmake",
    *(path for path in Path("/usr/local").glob("cuda*") if not path.is_symlink()),
]


def test_pip_installs_from_git_with_no_root_and_no_system_package(tmp_path):
    user = User(tmp_path / "user", "3.10")
    hidden = [word for path in DEVELOPMENT if Path(path).exists() for word in ("--tmpfs", path)]
    within = [BWRAP, "--unshare-user", "--uid", "4242", "--dev-bind", "/", "/", *hidden]
    # In a folder like that of `make wheel`, ccache has most of the objects.
    said = user.run(
        "pip install -v pandas",
        f"git+{ROOT.as_uri()}",
        within=within,
        SKBUILD_BUILD_DIR="build/wheel",
    )
    assert "Building for the CPU only" in said

    # The package keeps nothing in the toolchain's folder.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotrow"
    user.do_the_main_job([*within, "--tmpfs", cache])


def test_missing_system_packages_are_named(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True, text=True
    )
    listed = re.search(r"BUILD_PACKAGES := (.*?)\n\S", (ROOT / "Makefile").read_text(), re.S)[1]
    named = re.search(r"apt-get install (.*)", result.stderr)[1].split()
    assert result.returncode != 0
    assert sorted(named) == sorted(word for word in listed.split() if word.endswith("-dev"))
    assert "HOTROW_TOOLCHAIN=conda-forge" in result.stderr
