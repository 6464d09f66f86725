"""The bundle's runner on a host whose programs crash, hang and report as a test tells them to."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pack
import pytest
from bundle_runs import finish, run_bundle, start
from runner import report, stages

TOOLS = {"cuda": ["nvidia-smi", "compute-sanitizer", "ncu"], "rocm": ["amd-smi", "rocprofv3"]}


class Host:
    def __init__(self, folder, toolkit="cuda"):
        self.folder = folder
        self.bundle = folder / "hotrow-gpu"
        shutil.copytree(pack.HERE, self.bundle)
        (self.bundle / "bench").symlink_to(pack.SOURCE / "bench")
        (self.bundle / "build.json").write_text(json.dumps({"commit": "c", "toolkit": toolkit}))
        fake = Path(__file__).with_name("fake_host.py")
        for name in ("hotrow", "fake_gpu_test"):
            self.script(f"hotrow-gpu/bin/{name}", f'exec {sys.executable} -S {fake} {name} "$@"')
        for name in TOOLS[toolkit]:
            self.script(f"toolkit/bin/{name}", f'exec {sys.executable} -S {fake} {name} "$@"')
        path = f"{folder}/toolkit/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.variables = {"PATH": path, "CUDA_HOME": folder / "toolkit"}

    def script(self, name, line):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (self.folder / name).chmod(0o755)

    def run(self, *names, **variables):
        return run_bundle(self.bundle, self.folder, *names, **self.variables, **variables)

    def has_ended(self, test):
        stat = Path(f"/proc/{(self.folder / f'{test}.pid').read_text()}/stat")
        return not stat.exists() or stat.read_text().split()[2] == "Z"


def test_a_fault_costs_no_other_test_and_is_run_again_under_the_sanitizer(tmp_path):
    tests = "Faults Passes Skips LeavesEarly AlsoPasses"
    result = Host(tmp_path).run("parity", FAKE_TESTS=tests, RESULTS_ARCHIVE="out/one.tar.gz")

    assert result.status == 1
    assert result.details["parity"] == "2 passed, 1 skipped, 2 FAILED"
    assert result.outcomes["parity/Faults"] == result.outcomes["parity/LeavesEarly"] == "FAILED"
    assert result.details["reruns/parity/Faults"].startswith("ERROR SUMMARY: 1 errors")
    assert "reruns/parity/Passes" not in result.outcomes
    assert [file.name for file in tmp_path.glob("out/*")] == ["one.tar.gz"]
    with tarfile.open(tmp_path / "out/one.tar.gz") as archive:
        assert "gpu-results/reruns/parity/Faults.log" in archive.getnames()


def test_a_test_that_hangs_is_ended_and_the_others_run(tmp_path):
    host = Host(tmp_path)
    # A test's own limit is then 4 seconds.
    result = host.run("parity", FAKE_TESTS="Hangs Passes", PART_SECONDS=30)

    assert result.details["parity"] == "1 passed, 1 TIMED OUT"
    assert host.has_ended("Hangs")


def test_a_part_keeps_to_its_limit_whatever_hangs(tmp_path):
    assert stages.PART_SECONDS <= 8 * 60 - 30
    for part in stages.PARTS.values():
        assert sum(stage.kept_seconds for stage in part) < stages.PART_SECONDS - 100
    host = Host(tmp_path)
    host.script("hotrow-gpu/bin/hotrow", "exec sleep 600")
    started = time.monotonic()
    result = host.run("benchmark", PART_SECONDS=6)

    assert time.monotonic() - started < 6 + 4
    assert result.status == 1
    assert result.outcomes["rates"] == result.outcomes["profile-data"] == "TIMED OUT"
    assert (result.results / "benchmark.tar.gz").exists()


def test_a_signal_ends_the_checks_and_leaves_the_archive(tmp_path):
    host = Host(tmp_path)
    process = start(host.bundle, tmp_path, FAKE_TESTS="Hangs", **host.variables)
    while not (tmp_path / "Hangs.pid").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    result = finish(process, tmp_path)

    assert result.status == 1
    assert result.details["run"] == "a signal stopped it"
    assert host.has_ended("Hangs")
    assert (result.results / "all.tar.gz").exists()


@pytest.mark.parametrize("cards", [1, 2])
def test_a_test_with_ranks_gets_a_process_for_each_gpu(tmp_path, cards):
    result = Host(tmp_path).run("parity", FAKE_TESTS="Passes UsesRanks", FAKE_CARDS=cards)

    assert result.status == 0, result.output
    assert result.outcomes["parity-ranks"] == ("passed" if cards == 2 else "skipped")
    logs = sorted(result.results.glob("parity-ranks/*"))
    lines = [log.read_text().splitlines()[-1] for log in logs]
    assert lines == (["rank 0 of 2", "rank 1 of 2"] if cards == 2 else [])


def test_the_sanitizer_gets_every_test(tmp_path):
    result = Host(tmp_path).run("sanitizer", FAKE_TESTS="Passes Faults")

    assert result.details["sanitizer"] == "1 passed, 1 FAILED"
    assert "ERROR SUMMARY: 0" in result.log("sanitizer/Passes")


@pytest.mark.parametrize("toolkit", TOOLS)
def test_the_profile_is_of_one_steady_step(tmp_path, toolkit):
    result = Host(tmp_path, toolkit).run("profile")

    assert result.status == 0, result.output
    # Launches 11, 12 and 13.
    assert result.details["profile"] == "the 3 kernels of a step add up to 0.036 ms"
    assert "0.013 ms  RowKernel<float, 4>\n" in result.output
    assert result.outcomes["profile-counters"] == ("passed" if toolkit == "cuda" else "skipped")
    if toolkit == "cuda":
        assert "--clock-control none" in result.log("profile-counters")
        assert "--launch-skip 11 --launch-count 3" in result.log("profile-counters")


def test_rocm_says_what_it_cannot_check(tmp_path):
    result = Host(tmp_path, "rocm").run("parity", "sanitizer", FAKE_TESTS="Faults")

    assert "amd-smi static" in result.log("amd-smi")
    for name in ("reruns", "sanitizer"):
        assert result.outcomes[name] == "skipped"
        assert result.details[name] == "ROCm has no counterpart of compute-sanitizer"


def test_only_hotrows_own_programs_get_the_toolkits_libraries(tmp_path):
    host = Host(tmp_path)
    (tmp_path / "toolkit/lib64").mkdir()
    # The host lacks a library, which itself needs one that the host lacks.
    missing = 'case $LD_LIBRARY_PATH in *libouter*) echo "libinner.so => not found";; '
    host.script("toolkit/bin/ldd", missing + '*) echo "libouter.so => not found";; esac')
    variables = {name: str(value) for name, value in host.variables.items()}

    def path_with(*options):
        command = [host.bundle / "with_libraries", *options, "printenv", "LD_LIBRARY_PATH"]
        return subprocess.check_output(command, env=variables, text=True).strip().split(":")

    own = [
        f"{host.bundle}/{name}" for name in ("lib", "fallback/libouter.so", "fallback/libinner.so")
    ]
    assert path_with("--no-toolkit") == own
    assert path_with()[:2] == [own[0], f"{tmp_path}/toolkit/lib64"]


@pytest.mark.parametrize(
    ("name", "variables", "message"),
    [
        ("all", {}, "'all' is not a part or a stage"),
        ("parity", {"PART_SECONDS": "soon"}, "PART_SECONDS is 'soon'"),
        ("parity", {"BENCH_FLAGS": "--most_rows many"}, "BENCH_FLAGS: error"),
    ],
)
def test_bad_options(tmp_path, name, variables, message):
    result = Host(tmp_path).run(name, **variables)
    assert result.status == 2
    assert message in result.output


def test_the_archive_stays_under_16_mib_and_names_what_it_lacks(tmp_path):
    contents = {
        "table.txt": b"table",
        "long.log": b"first" + os.urandom(20 << 20) + b"last",
        "large.ncu-rep": os.urandom(14 << 20),
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    report.write_archive(tmp_path / "all.tar.gz", tmp_path, [tmp_path / name for name in contents])

    assert (tmp_path / "all.tar.gz").stat().st_size < 16 << 20
    with tarfile.open(tmp_path / "all.tar.gz") as archive:
        kept = {Path(entry.name).name: archive.extractfile(entry).read() for entry in archive}
    assert kept.keys() == {"table.txt", "long.log", "left-out.txt"}
    assert kept["long.log"].startswith(b"first") and kept["long.log"].endswith(b"last")
    assert b"large.ncu-rep" in kept["left-out.txt"]
