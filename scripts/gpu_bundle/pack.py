"""Packs all that a GPU host with no network needs to check hotrow on its cards."""

import argparse
import json
import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
MOST_BYTES = 45 << 20
# The host's driver was built against its own C and C++ runtimes, and its ROCm goes with its driver.
HOST_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|amdhip64)\.so")
# PyTorch or NCCL loads these too, and the host's copies have plug-ins that ours would not find.
FALLBACK_LIBRARY = re.compile(r"lib(gomp|OpenCL|z)\.so")
# Each program carries the same kernels, and a long dictionary stores them once.
COMPRESSION = [
    {"id": lzma.FILTER_X86},
    {"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 32 << 20, "depth": 2},
]


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def needed_by(binary: Path) -> list[str]:
    return re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", binary))


def libraries_of(binaries: Sequence[Path]) -> dict[str, Path]:
    """All that they load at their start, but for the host's libraries and what those load."""
    places = dict(re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", *binaries)))
    found: dict[str, Path] = {}
    unread = list(binaries)
    while unread:
        for name in needed_by(unread.pop()):
            if name not in found and not HOST_LIBRARY.match(name):
                found[name] = Path(places[name])
                unread.append(found[name])
    return found


def copy_into(folder: Path, *files: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def describe(build: Path) -> dict[str, str]:
    git = ["git", "-C", str(SOURCE), "describe", "--always", "--dirty"]
    commit = (
        subprocess.run(git, capture_output=True, text=True).stdout if shutil.which("git") else ""
    )
    is_rocm = any(name.startswith("libamdhip64") for name in needed_by(build / "hotrow"))
    return {"commit": commit.strip() or "unknown", "toolkit": "rocm" if is_rocm else "cuda"}


def assemble(build: Path, bundle: Path) -> None:
    programs = [build / "hotrow", *build.glob("*_gpu_test")]
    package = build / "python/hotrow"
    modules = list(package.glob("_native*.so"))
    copy_into(bundle / "bin", *programs)
    for name, library in libraries_of([*programs, *modules]).items():
        folder = bundle / "fallback" / name if FALLBACK_LIBRARY.match(name) else bundle / "lib"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder / name)
    output_of("strip", "--strip-debug", *(bundle / "bin").iterdir())
    output_of("strip", *bundle.glob("lib/libarrow*"), *bundle.glob("lib/libparquet*"))

    copy_into(bundle / "python/hotrow", *package.glob("*.py"), *modules)
    copy_into(bundle / "python/hotrow/torch", *package.glob("torch/*.py"))
    tests = SOURCE / "tests/torch"
    copy_into(bundle / "python", tests / "click_model.py", tests / "test_same_training.py")
    shutil.copytree(SOURCE / "tests/fixtures", bundle / "fixtures")
    for script in SOURCE.glob("bench/**/*.py"):
        copy_into(bundle / script.parent.relative_to(SOURCE), script)
    copy_into(bundle / "runner", *HERE.glob("runner/*.py"))
    copy_into(bundle, HERE / "run", HERE / "hotrow", HERE / "with_libraries", SOURCE / "LICENSE")
    (bundle / "build.json").write_text(json.dumps(describe(build)))


def compress(bundle: Path, archive: Path) -> None:
    with (
        lzma.open(archive, "wb", filters=COMPRESSION) as file,
        tarfile.open(fileobj=file, mode="w") as tar,
    ):
        # The programs and the extension go side by side, within the dictionary's reach.
        for path in sorted(bundle.iterdir(), key=lambda path: path.name not in ("bin", "python")):
            tar.add(path, Path(bundle.name) / path.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="CMake's folder")
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    args = parser.parse_args()
    if not list(args.build.glob("*_gpu_test")):
        sys.exit(
            f"error: {args.build} has no GPU tests. Install the CUDA toolkit or ROCm, with its "
            "compiler on PATH, and run `make clean gpu-bundle`."
        )

    with tempfile.TemporaryDirectory() as scratch:
        bundle, packed = Path(scratch) / "hotrow-gpu", Path(scratch) / "archive"
        assemble(args.build, bundle)
        compress(bundle, packed)
        size = packed.stat().st_size
        if size >= MOST_BYTES:
            sys.exit(
                f"error: the bundle has {size:,} bytes, and must stay under {MOST_BYTES:,}. "
                "Build for fewer kinds of GPU, as with CUDAARCHS=90."
            )
        shutil.move(packed, args.archive)

    print(f"Wrote {args.archive} ({size / 2**20:.1f} MiB). On the GPU host:")
    print(f"  python3 -m tarfile -e {args.archive.name} && hotrow-gpu/run")
    for module in args.build.glob("python/hotrow/_native.cpython-*.so"):
        print(
            f"Note: {module.name} loads into that Python alone. If the host has another, "
            "build with it or with 3.12 or later: make gpu-bundle BUNDLE_PYTHON=/path/to/python3.12"
        )


if __name__ == "__main__":
    main()
