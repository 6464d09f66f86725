"""The memory budget, the disk check, and reruns after a bad file or a kill."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from criteo_files import HOTROW, checksums, hotrow, listed, record_of

BUDGET = 64 << 20
SPILLING = f"--memory_budget {BUDGET} --threads 4"
# A child of pytest would start with pytest's own peak.
WITH_PEAK = (
    *(sys.executable, "-S", "-c"),
    "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
    "_, status, usage = os.wait4(child, 0);"
    "print(usage.ru_maxrss * 1024); sys.exit(status != 0)",
    HOTROW,
)


def make_days(directory, *rows):
    (directory / "raw").mkdir()
    for day, count in enumerate(rows):
        hotrow(directory, f"generate raw/day_{day} --rows {count} --seed {day}")


@pytest.fixture
def large_path(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def test_a_file_ten_times_the_budget_is_prepared_within_it(large_path):
    make_days(large_path, 2_600_000)
    assert (large_path / "raw/day_0").stat().st_size > 10 * BUDGET
    words = "prepare --input_dir raw --frequency_threshold 2 --output_dir"
    log = hotrow(large_path, f"{words} small {SPILLING} --print_progress=false", program=WITH_PEAK)
    assert int(log.split()[-1]) <= BUDGET
    assert "vocabularies did not fit the budget" in log
    log = hotrow(large_path, f"{words} large --memory_budget 1GiB --threads 2")
    assert "on disk" not in log
    assert checksums(large_path / "small") == checksums(large_path / "large")


def test_short_lines_are_refused_until_the_budget_holds_them(large_path):
    (large_path / "day_0").write_text(("0" + "\t" * 39 + "\n") * 450_000)
    words = "prepare --input_dir . --output_dir out --layout nvt --print_progress=false"
    needed = int(hotrow(large_path, f"{words} {SPILLING}", status=2).split()[-2])
    log = hotrow(large_path, f"{words} --memory_budget {needed}MiB", program=WITH_PEAK)
    assert int(log.split()[-1]) <= needed << 20


def test_a_disk_that_is_too_small_is_refused_before_any_work(tmp_path):
    make_days(tmp_path, 10_000)
    os.truncate(tmp_path / "raw/day_0", 1 << 40)  # The rest is a hole, which would not parse.
    words = f"--layout raw --multi_hot_sizes {listed([4096] * 26)} --input_dir raw --output_dir out"
    assert "is free. Free some space" in hotrow(tmp_path, f"prepare {words}", status=1)
    assert not list((tmp_path / "out").iterdir())


def test_a_rerun_after_a_bad_file_keeps_the_others(tmp_path):
    make_days(tmp_path, 300, 200, 100)
    path = tmp_path / "raw/day_2"
    good = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*good[:41], good[41].replace("\t", "\tx", 1), *good[41:]]))
    words = "prepare --input_dir raw --temp_dir temp --layout raw --output_dir"
    assert "raw/day_2: line 42: column int_0" in hotrow(tmp_path, f"{words} out", status=1)
    assert not list((tmp_path / "out").glob("*.bin"))
    assert "1 bad row skipped" in hotrow(tmp_path, f"{words} skipped --skip_bad_rows")

    # The rerun could not read this, but it looks unchanged.
    first = tmp_path / "raw/day_0"
    status = first.stat()
    first.write_bytes(b"?" * status.st_size)
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    path.write_text("".join(good))
    assert "An earlier run parsed 2 of 3 files" in hotrow(tmp_path, f"{words} out")
    got, want = checksums(tmp_path / "out"), checksums(tmp_path / "skipped")
    assert all(got[name] == want[name] for name in record_of(tmp_path / "skipped")["files"])
    assert not list((tmp_path / "temp").iterdir())


def test_a_run_killed_at_every_stage_ends_with_the_same_files(large_path):
    make_days(large_path, 100_000, 100_000, 100_000)
    words = "prepare --input_dir raw --layout nvt --output_dir"
    log = hotrow(large_path, f"{words} unbroken {SPILLING} --print_progress=false", 0, WITH_PEAK)
    assert int(log.split()[-1]) <= BUDGET
    out = large_path / "out"
    command = [HOTROW, *f"{words} out {SPILLING}".split()]
    logs = []
    for sign in (
        ".hotrow-work/day_1-*/values",
        ".hotrow-work/cat_9-*/finished",
        ".hotrow-work/shuffled-*/0",
        ".hotrow-unfinished/marks-*/*/finished",
    ):
        with subprocess.Popen(command, cwd=large_path, stdout=subprocess.PIPE, text=True) as run:
            while not any(out.glob(sign)):
                assert run.poll() is None, f"{sign} never came"
                time.sleep(0.001)
            run.send_signal(signal.SIGSTOP)
            try:
                assert "another `hotrow prepare`" in hotrow(large_path, f"{words} out", status=1)
            finally:
                run.kill()
            logs.append(run.stdout.read())
        assert not list(out.glob("[!.]*"))
    assert "An earlier run parsed" in logs[1]
    log = hotrow(large_path, f"{words} out --threads 1")
    assert "An earlier run wrote" in log
    assert not any(stage in log for stage in ("Parsing", "Numbering", "Shuffling"))
    assert checksums(out) == checksums(large_path / "unbroken")
