"""Fetches a compiler and hotrow's libraries, once, for a build that uses none of the system's.

What they build runs on any Linux with glibc 2.28 and the C++ runtime of GCC 8. The script prints
their folder, and then that of this Python's headers.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

import conda_forge

# Later builds of these libraries need a newer C++ runtime than such a system has.
PACKAGES = (
    "gxx_impl_linux-64 12.4.*",
    "sysroot_linux-64 2.28.*",
    "patchelf",
    "cli11 2.3.*",
    "fmt 9.1.*",
    "libabseil-static ==20220623.0",
    "libboost-headers 1.84.*",
    "libhwy 1.2.*",
    "libutf8proc 2.11.*",
    "nlohmann_json 3.11.*",
    "tomlplusplus 3.3.*",
    "xxhash 0.8.*",
    "zlib 1.3.*",
)
# So do all of conda-forge's builds of oneDNN 3. These are Intel's own, of oneDNN 3.2.
WHEELS = ("onednn-cpu-gomp==2023.2.0", "onednn-devel-cpu-gomp==2023.2.0")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotrow"


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """The folder of this name. Builds that run at once wait for the one that makes it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder = CACHE / name
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Fetching {name} from conda-forge into {CACHE}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / "complete").touch()
    return folder


def rewrite(source: Path, target: Path, changes: dict[bytes, bytes]) -> None:
    """Writes a new file, since installed ones are hard links into the cache of packages."""
    data = source.read_bytes()
    for pattern, replacement in changes.items():
        data = re.sub(pattern, replacement, data)
    target.unlink(missing_ok=True)
    target.write_bytes(data)


def make_toolchain(prefix: Path) -> None:
    conda_forge.create(prefix, PACKAGES)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, "--prefix", str(prefix), *WHEELS], check=True, stdout=sys.stderr)
    # oneDNN must find the OpenMP runtime that is installed beside it, and not the system's.
    rpath = [prefix / "bin/patchelf", "--set-rpath", "$ORIGIN", prefix / "lib/libdnnl.so.3"]
    subprocess.run(list(map(str, rpath)), check=True)
    # Highway takes two conversions of 16-bit numbers from libgcc, and older systems lack them. It
    # gets a copy of its own, whose name and new symbol versions cannot be taken for the system's.
    private = {rb"libgcc_s\.so\.1\0": b"libgcc_h.so.1\0", rb"\0GCC_(1\d\.0\.0)": rb"\0HWY_\1"}
    highway = (prefix / "lib/libhwy.so").resolve()
    rewrite(prefix / "lib/libgcc_s.so.1", prefix / "lib/libgcc_h.so.1", private)
    rewrite(highway, highway, private)
    # The compiler would have every program look for its libraries in this folder.
    (specs,) = prefix.glob("lib/gcc/*/*/specs")
    rewrite(specs, specs, {rb"%\{!static:-rpath [^}]*\}": b""})


def python_headers() -> Path:
    """Those of a system's Python are a package apart, and include others of that system."""
    own = Path(sysconfig.get_path("include"))
    if (own / "Python.h").exists() and not own.is_relative_to("/usr/include"):
        return own
    version = sysconfig.get_python_version()
    spec = f"python {version}.* *_cp{version.replace('.', '')}"
    if sys.version_info < (3, 13):
        spec = f"python {version}.* *_cpython"
    folder = cached(f"python-{version}", lambda prefix: conda_forge.create(prefix, [spec], False))
    return folder / f"include/python{version}"


def main() -> None:
    # A change to this script makes a new toolchain.
    digest = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    print(cached(f"toolchain-{digest}", make_toolchain))
    if "--python" in sys.argv:
        print(python_headers())


if __name__ == "__main__":
    main()
