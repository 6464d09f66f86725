"""The wheels of `make wheel`, on the oldest and the newest of all that they promise."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import tomllib
from user import BWRAP, ROOT, User

DIST = ROOT / "build/dist"
OLDEST = Path(__file__).with_name("requirements-oldest.txt")
INSTALL = f"pip install -q --no-compile --only-binary :all: --find-links {DIST}"


def wheel_for(tag):
    (found,) = DIST.glob(f"hotrow-*-{tag}-manylinux_2_28_x86_64.whl")
    return found


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("oldest"), "3.10")
    user.run(INSTALL, wheel_for("cp310-cp310"), "-r", OLDEST, "pytest")
    return user


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("newest"), "3.14")
    user.run(INSTALL, wheel_for("cp312-abi3"), "pandas")
    return user


@pytest.fixture(scope="module")
def old_system(tmp_path_factory):
    """Mounts that leave nothing of this system but glibc 2.28 and the C++ runtime of GCC 8."""
    folder = tmp_path_factory.mktemp("system")
    specs = ["sysroot_linux-64 2.28.*", "libstdcxx-ng 8.5.*", "libgcc-ng 8.5.*", "libzlib"]
    for spec in specs:
        install = [ROOT / "scripts/conda_forge.py", folder / spec.split()[0], "--no_deps", spec]
        subprocess.run([sys.executable, *install], check=True)
    (libraries,) = folder.glob("sysroot_linux-64/*/sysroot/lib64")
    for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):
        (libraries / name).write_bytes(next(folder.glob(f"*/lib/{name}")).read_bytes())
    return ["--ro-bind", libraries, "/lib64", "--dev", "/dev", "--bind", "/proc", "/proc"]


def test_three_wheels_serve_python_3_10_to_3_14_on_glibc_2_28():
    for tag in ("cp310-cp310", "cp311-cp311", "cp312-abi3"):
        shown = subprocess.check_output(
            [sys.executable, "-m", "auditwheel", "show", wheel_for(tag)]
        )
        needed = re.search(r'platform tag: "manylinux_2_(\d+)', " ".join(shown.decode().split()))
        assert int(needed[1]) <= 28
        assert wheel_for(tag).stat().st_size < 100 << 20, "PyPI's limit"


@pytest.mark.parametrize("which", ["oldest", "newest"])
def test_the_main_job_on_a_bare_old_system(which, old_system, request):
    user = request.getfixturevalue(which)
    own = ["--tmpfs", "/tmp", "--bind", user.home, user.home, "--ro-bind", user.python, user.python]
    within = [BWRAP, "--unshare-net", "--die-with-parent", *old_system, *own]
    asked = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'), os.path.exists('/usr'))"
    assert user.run("python -c", asked, within=within) == "glibc 2.28 False\n"
    user.do_the_main_job(within)


def test_the_oldest_versions_are_the_declared_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for bound in [*project["dependencies"], *extras["sklearn"], *extras["torch"]]:
        assert re.search(rf"^{bound.replace('>=', '==')}(\.0)*$", OLDEST.read_text(), re.MULTILINE)


def test_the_oldest_scikit_learn_and_pytorch(oldest):
    tests = ["python/test_scikit_learn.py", "torch/test_same_training.py", "torch/test_wrapping.py"]
    line = f"pytest -q -p no:cacheprovider -o pythonpath={ROOT}/tests/features"
    assert " passed" in oldest.run(line, *(ROOT / "tests" / name for name in tests))


def test_the_pytorch_example_on_two_ranks(oldest):
    line = "torchrun --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    said = oldest.run(line, "examples/accelerate_torch.py", GLOO_SOCKET_IFNAME="lo")
    losses = [float(loss) for loss in re.findall(r"step 200: loss (\d\.\d+)", said)]
    assert len(losses) == 2
    assert max(losses) < 0.4


def test_the_cuda_extra_puts_its_libraries_where_the_programs_look(newest):
    package = newest.package()
    assert (package / "py.typed").exists()
    refusal = subprocess.run(
        [package / "bin/hotrow", "doctor", "--device", "cuda"], capture_output=True, text=True
    )
    if "build" in refusal.stderr:
        pytest.skip("These wheels were built with no CUDA toolkit.")
    planned = newest.run("pip install --dry-run", f"{wheel_for('cp312-abi3')}[cuda]")
    assert re.search("Would install nvidia-cublas-13.*nvidia-nccl-cu13", planned)
    # They are large, and this environment has them for PyTorch.
    (package.parent / "nvidia").symlink_to(Path(sysconfig.get_path("purelib")) / "nvidia")
    for binary in (package / "bin/hotrow", *package.glob("_native*.so")):
        listed = subprocess.check_output(["readelf", "-d", binary], text=True)
        folders = re.search(r"RUNPATH.*\[(.*)\]", listed)[1].split(":")
        own = [binary.parent / name[8:] for name in folders if name.startswith("$ORIGIN/")]
        for library in ("libcublasLt.so.13", "libnccl.so.2"):
            assert any((folder / library).exists() for folder in own)
