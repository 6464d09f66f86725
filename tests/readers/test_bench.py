"""`hotrow bench`, against the method of the benchmark's own scraper."""

import csv
import re

import numpy as np
import pytest
from commands import SMALL, hotrow

BENCH = f"bench {SMALL} --dcn_low_rank_dim 4 --batch_size 256"
QUICK = f"{BENCH} --limit_train_batches 3"
KNOWN = "Time Stamp,Num. Nodes,Batch Size,Recommendations/s (mean),Recommendations/s (std/mean)"


def rows_in(directory):
    with (directory / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def scraped(log):
    readings = []
    for line in filter(lambda line: "Epoch" in line, log.splitlines()):
        if rate := re.search(r"\b(\d+\.\d+)it/s\b", line):
            readings.append(float(rate[1]))
        elif seconds := re.search(r"\b(\d+\.\d+)s/it\b", line):
            readings.append(1 / float(seconds[1]))
    return np.array(readings[-20:-1] or readings)


@pytest.mark.parametrize(("mode", "ranks"), [("TF32", 1), ("FP32", 2), ("BF16", 1)])
def test_a_row_and_its_log(tmp_path, mode, ranks):
    flags = f"-p {mode} --nproc_per_node {ranks} --limit_train_batches 400 --results_dir out"
    said = hotrow(tmp_path, f"{BENCH} {flags}")
    (row,) = rows_in(tmp_path / "out")
    assert list(row) == [*KNOWN.split(","), "Recommendations/s (all ranks)"]
    stamp, nodes, batch, mean, spread, together = row.values()
    assert re.fullmatch(r"\d{4}:\d\d:\d\d_\d\d:\d\d:\d\d", stamp)
    log = (tmp_path / f"out/log_{stamp}.txt").read_text()
    rates = 256 * scraped(log)
    assert (nodes, batch) == ("1", "256")
    assert float(mean) == pytest.approx(rates.mean(), abs=0.006)
    assert float(spread) == pytest.approx(rates.std() / rates.mean(), abs=0.006)
    assert f"and {round(float(together)):,}"[:-2] in said
    assert f"Trained on {400 * 256 * ranks:,} samples" in log
    assert f"{'bf16' if mode == 'BF16' else 'fp32'} on cpu" in log
    assert ("no TF32" in said) == (mode == "TF32")
    assert log.count("Mean loss") == 400
    assert "Mean loss" not in said


def test_the_full_model_is_the_default(tmp_path):
    said = hotrow(tmp_path, "bench --device cpu --batch_size 8 --limit_train_batches 1")
    assert (
        "16,044,545 dense weights, 26 embedding tables with 204,184,588 rows of width 128" in said
    )
    assert len(rows_in(tmp_path)) == 1


def test_rows_and_logs_add_up(tmp_path):
    for _ in range(3):
        hotrow(tmp_path, QUICK)
    assert len(rows_in(tmp_path)) == len(list(tmp_path.glob("log_*.txt"))) == 3


def test_the_original_benchmarks_file_keeps_its_columns(tmp_path):
    (tmp_path / "results.csv").write_text(f"\ufeff{KNOWN}\r\nUnknown,1,32768,5.00,0.01")
    assert "no column for all ranks" in hotrow(tmp_path, QUICK)
    assert [(row["Batch Size"], len(row)) for row in rows_in(tmp_path)] == [
        ("32768", 5),
        ("256", 5),
    ]


def test_another_file_of_that_name_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("a;b\n")
    assert 'line 1 is "a;b"' in hotrow(tmp_path, QUICK, 1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a;b\n"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failure_is_in_the_log_and_adds_no_row(tmp_path, ranks):
    hotrow(tmp_path, f"{QUICK} --train_data absent.tsv --nproc_per_node {ranks}", 1)
    (log,) = tmp_path.iterdir()
    assert log.read_text().count("error: ") == 1


def test_columns_that_a_user_added_are_left_empty(tmp_path):
    (tmp_path / "results.csv").write_text(f"{KNOWN},Note\n")
    hotrow(tmp_path, QUICK)
    assert [(row["Batch Size"], row["Note"]) for row in rows_in(tmp_path)] == [("256", "")]


def test_the_ceiling_takes_no_option_of_a_run(tmp_path):
    assert "--batch_size changes nothing" in hotrow(tmp_path, "bench --ceiling --batch_size 3", 2)


def test_a_cpu_is_told_of_the_full_size(tmp_path):
    assert "takes hours" in hotrow(tmp_path, f"bench {SMALL} --train_data absent.tsv", 1)
