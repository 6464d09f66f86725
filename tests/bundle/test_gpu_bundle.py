"""The real binary and the GPU bundle, on a machine whose GPUs, if it has any, are hidden."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
NO_GPUS = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


def run(*command, **options):
    return subprocess.run(command, env=NO_GPUS, capture_output=True, text=True, **options)


def test_binary_starts_without_any_cuda_library():
    needed = run("ldd", BUILD / "hotrow", check=True).stdout
    assert "libc.so" in needed
    assert "libcu" not in needed


def test_device_cuda_without_a_gpu_is_an_error():
    result = run(BUILD / "hotrow", "train", "--device", "cuda")
    assert result.returncode == 1
    assert result.stderr.startswith("error: --device cuda: ")


@pytest.mark.skipif(not (BUILD / "model_gpu_test").exists(), reason="built without CUDA")
def test_bundle_is_whole_and_goes_on_after_failures(tmp_path):
    archive = tmp_path / "bundle.tar.xz"
    run(ROOT / "scripts/gpu_bundle/pack", BUILD, archive, check=True)
    assert archive.stat().st_size < 50 * 2**20
    run("tar", "xf", archive, cwd=tmp_path, check=True)
    bundle = tmp_path / "hotrow-gpu"
    assert run(bundle / "hotrow", "--version").stdout.startswith("hotrow ")
    assert list((bundle / "lib").glob("libdnnl*"))

    result = run(bundle / "run", cwd=tmp_path)

    assert result.returncode == 1
    rows = (tmp_path / "gpu-results/table.txt").read_text().strip().splitlines()[1:]
    outcomes = dict(row.split()[:2] for row in rows if row)
    assert outcomes.pop("criteo") == "skipped"
    assert {"parity-model", "sanitizer", "bench", "spill", "torch"} <= outcomes.keys()
    assert set(outcomes.values()) == {"FAILED"}
    assert "--device cuda: " in (tmp_path / "gpu-results/bench.log").read_text()
