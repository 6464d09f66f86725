"""The wheel of `make wheel`, in a new virtual environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The oldest that the package accepts with this NumPy, and not the Arrow that it was built with.
PACKAGES = ["pyarrow==16.1.0", "pandas==2.3.3"]
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|z)\.so")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("user")
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    (wheel,) = (ROOT / "build/dist").glob("hotrow-*manylinux*.whl")
    run(home, "pip", "install", "-q", wheel, *PACKAGES)
    shutil.copytree(ROOT / "examples", home / "examples")
    return home


def run(home, program, *arguments, **variables):
    result = subprocess.run(
        [home / "bin" / program, *arguments],
        cwd=home,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "nanobind" not in result.stderr
    return result.stdout


def test_it_carries_its_libraries(home):
    (package,) = home.glob("lib/*/site-packages/hotrow")
    for binary in (package / "bin/hotrow", *package.glob("_native*.so")):
        found = re.findall(r"=> (\S+)", run(home, shutil.which("ldd"), binary))
        outside = [path for path in found if not path.startswith(str(home))]
        assert len(outside) < len(found)
        assert [path for path in outside if not SYSTEM_LIBRARY.search(path)] == []
    assert (package / "py.typed").exists()


def test_the_command_trains_on_two_ranks(home):
    run(home, "hotrow", "generate", "clicks.tsv", "--rows", "20000")
    options = ["--train_data", "clicks.tsv", "--output_dir", "run", "--nproc_per_node", "2"]
    assert "Saved the model" in run(home, "hotrow", "train", *options)


def test_the_data_frame_example(home):
    assert (
        float(re.search(r"Test AUC: (\S+)", run(home, "python", "examples/fit_frame.py"))[1]) > 0.75
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_pytorch_example(home, tmp_path, ranks):
    # PyTorch is gigabytes, so it is borrowed. It comes after the environment's own packages.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    script = [*(launcher if ranks > 1 else []), "examples/accelerate_torch.py"]
    output = run(home, "python", *script, GLOO_SOCKET_IFNAME="lo", TMPDIR=str(tmp_path))
    (packages / "borrowed.pth").unlink()
    losses = [float(loss) for loss in re.findall(r"step 200: loss (\d\.\d+)", output)]
    assert len(losses) == ranks
    assert max(losses) < 0.4


def test_missing_system_packages_are_named(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    result = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True, text=True
    )
    listed = re.search(r"BUILD_PACKAGES := (.*?)\n\S", (ROOT / "Makefile").read_text(), re.S)[1]
    named = re.search(r"apt-get install (.*)", result.stderr)[1].split()
    assert result.returncode != 0
    assert sorted(named) == sorted(word for word in listed.split() if word.endswith("-dev"))
