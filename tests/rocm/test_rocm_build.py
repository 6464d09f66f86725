"""The programs of `make test-rocm`: one with AMD's real runtime, and one on its simulated card."""

import csv
import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"
TINY = ["--embedding_dim", "4", "--dense_arch_layer_sizes", "8,4", "--over_arch_layer_sizes", "8,1"]
TINY += ["--batch_size", "16", "--limit_train_batches", "3"]


def run(program, *arguments, **variables):
    others = {name: value for name, value in os.environ.items() if "VISIBLE_DEVICES" not in name}
    return subprocess.run(
        [BUILD / program, *arguments],
        env=others | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )


def test_both_files_of_device_code_are_there_for_both_cards():
    program = (BUILD / "hotrow_rocm").read_bytes()
    for card in (b"gfx90a", b"gfx942"):
        assert len(re.findall(rb"hipv4-amdgcn-amd-amdhsa--" + card, program)) == 2


def test_it_starts_without_rocblas_rccl_or_cuda():
    linked = subprocess.run(["ldd", BUILD / "hotrow_rocm"], capture_output=True, text=True).stdout
    assert "libamdhip64" in linked
    assert not re.search("rocblas|rccl|cublas|cuda|not found", linked)
    result = run("hotrow_rocm", "train", "--num_embeddings", "9", *TINY, HIP_VISIBLE_DEVICES="-1")
    assert result.returncode == 0, result.stderr
    assert "chose the CPU: HIP_VISIBLE_DEVICES hides every GPU" in result.stdout


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has AMD's driver")
@pytest.mark.parametrize("command", ["train", "doctor"])
@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_with_no_card_it_says_why(command, device):
    result = run("hotrow_rocm", command, "--device", device)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: --device {device}: ")
    assert "there is no AMD driver" in result.stderr


def test_doctor_takes_the_card():
    result = run("hotrow_simulated_amd", "doctor")
    assert result.returncode == 0, result.stderr
    assert "rocm: Simulated GPU (GPU 0, 80.0 GiB, gfx942, HIP " in result.stdout


def test_bench_takes_the_card(tmp_path):
    rows = ",".join(["100"] * 26)
    result = run(
        "hotrow_simulated_amd",
        *["bench", "--results_dir", tmp_path, "--num_embeddings_per_feature", rows, *TINY],
    )
    assert result.returncode == 0, result.stderr
    assert "on rocm: Simulated GPU" in result.stdout
    assert len(list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))) == 1
