"""The real binary and the GPU bundle, on a machine whose GPUs, if it has any, are hidden."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pack
import pytest
from bundle_runs import BUILD, run_bundle
from runner.profiling import FIRST_KERNEL

NO_GPUS = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}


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


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    if not (BUILD / "model_gpu_test").exists():
        pytest.skip("built for the CPU alone")
    folder = tmp_path_factory.mktemp("host")
    run(sys.executable, pack.__file__, BUILD, folder / "bundle.tar.xz", check=True)
    assert (folder / "bundle.tar.xz").stat().st_size < 45 * 2**20
    run(sys.executable, "-m", "tarfile", "-e", "bundle.tar.xz", cwd=folder, check=True)
    yield folder / "hotrow-gpu"
    shutil.rmtree(folder)


def test_it_carries_its_own_libraries_and_prefers_the_hosts_shared_ones(bundle):
    assert run(bundle / "hotrow", "--version").stdout.startswith("hotrow ")
    binaries = [*bundle.glob("bin/*"), *bundle.glob("python/hotrow/*.so")]
    listed = run(bundle / "with_libraries", "ldd", *binaries, check=True).stdout
    places = dict(re.findall(r"(\S+) => (\S+)", listed))
    for start in ("libdnnl", "libarrow", "libfmt"):
        (place,) = (place for name, place in places.items() if name.startswith(f"{start}.so"))
        assert Path(place).parent == bundle / "lib"
    for name in ("libgomp.so.1", "libz.so.1"):
        assert (bundle / "fallback" / name / name).exists()
        assert not places[name].startswith(str(bundle))


def test_the_profile_knows_a_steps_first_kernel(bundle):
    assert re.search(
        rf"run_threads\w*{FIRST_KERNEL}".encode(), (bundle / "bin/hotrow").read_bytes()
    )


def test_the_correctness_part_passes_a_rehearsal(bundle, tmp_path):
    # As a launcher would leave it. The checks must not take it for their own.
    result = run_bundle(bundle, tmp_path, "--rehearse", "correctness", WORLD_SIZE=7)

    assert result.status == 0, result.output
    passed = {name for name, outcome in result.outcomes.items() if outcome == "passed"}
    assert passed >= {"parity", "parity-ranks", "products", "steps-bf16-rows", "ranks-2-row"}
    assert result.outcomes.keys() - passed == {"criteo", "sanitizer"}
    assert int(re.match(r"(\d+) passed", result.details["parity"])[1]) > 60
    assert int(re.search(r"(\d+) shapes", result.details["products"])[1]) > 60
    # A comparison in another precision that found no difference would have compared nothing.
    assert 0 < float(re.search(r"weights by (\S+)", result.details["steps-bf16"])[1]) < 0.4
    with tarfile.open(result.results / "correctness.tar.gz") as archive:
        assert "steps-bf16" in archive.extractfile("gpu-results/table.txt").read().decode()
        assert "gpu-results/parity/Fp32MatchesTorchRec.log" in archive.getnames()


def test_the_benchmark_part_passes_a_rehearsal(bundle, tmp_path):
    quick = "--batch_sizes 48 --samples 480"
    result = run_bundle(bundle, tmp_path, "--rehearse", "benchmark", BENCH_FLAGS=quick)

    assert result.status == 0, result.output
    assert result.outcomes == {"rates": "passed", "profile": "skipped"}
    assert re.findall(r"batch 48, hotrow (\S+), ", result.output) == ["bf16", "tf32", "bf16-rows"]
    assert "no figure here is a GPU's" in result.output
    assert "target" not in result.output


def test_the_event_log_stage_passes_a_rehearsal(bundle, tmp_path):
    result = run_bundle(bundle, tmp_path, "--rehearse", "events")

    assert result.status == 0, result.output
    assert list(result.outcomes.values()) == ["passed"] * 6
    assert float(re.search(r"losses differ by (\S+)", result.details["events-hstu-bf16"])[1]) > 0


def test_the_service_stage_passes_a_rehearsal(bundle, tmp_path):
    result = run_bundle(bundle, tmp_path, "--rehearse", "service")

    assert result.status == 0, result.output
    assert result.outcomes == {"service-update": "passed", "service-server": "passed"}


def test_without_a_gpu_the_released_stages_fail_one_by_one(bundle, tmp_path):
    stages = ["parity", "criteo", "bench", "spill"]
    small = "--workload small --samples 64 --batch_sizes 32 --most_rows 100"
    result = run_bundle(bundle, tmp_path, *stages, BENCH_FLAGS=small, CRITEO_DIR=tmp_path)

    assert result.status == 1
    for name in ("gpus", "parity", "criteo-fp16", "rates", "peer", "spill"):
        assert result.outcomes[name] == "FAILED", result.output
    assert "passed" not in result.outcomes.values()
    assert "--device cuda: " in result.log("rates")
    assert "FAILED" in (result.results / "table.txt").read_text()
