"""--fit shrink meets the budget with the least loss, and says what it picked."""

import json
import shutil
from collections import Counter

import pytest
from safetensors.numpy import load_file

RUN = "--train_data train.tsv --val_data val.tsv --batch_size 24 --print_progress=false"
SHRINK = f"{RUN} --fit shrink --num_embeddings 1000"


# 26,000 rows of width 4 take 33 bytes each with Adagrad, 21 with row-wise Adagrad, and 13 with
# bf16 too. With SGD they take 17, and 9 in bf16.
@pytest.mark.parametrize(
    ("options", "row_bytes", "picked"),
    [
        ("--adagrad", 33, ""),
        ("--adagrad", 32, "--optimizer rowwise_adagrad"),
        ("--adagrad", 20, "--embedding_dtype bf16 --optimizer rowwise_adagrad"),
        ("--adagrad --embedding_dtype fp16", 13, "--optimizer rowwise_adagrad"),
        ("--learning_rate 0.1", 16, "--embedding_dtype bf16"),
    ],
)
def test_the_picks_are_options_that_give_the_same_run(jobs, options, row_bytes, picked):
    budget = f"--memory_budget {26_000 * row_bytes}"
    log = jobs.train(f"{SHRINK} {options} {budget} --output_dir shrunk").wait()
    assert f"picked {picked or 'no change'}." in log
    assert "all resident" in log
    if "--optimizer" in picked:
        options = options.replace("--adagrad", "")
    jobs.train(f"{RUN} --num_embeddings 1000 {options} {picked} --output_dir asked").wait()
    assert jobs.losses("shrunk") == jobs.losses("asked")


@pytest.mark.parametrize("sizes", ["--num_embeddings 1000", ""])
@pytest.mark.parametrize("ranks", [1, 2])
def test_the_commonest_ids_of_all_tables_get_the_rows(jobs, sizes, ranks):
    flags = f"{RUN} --fit shrink {sizes} --adagrad --nproc_per_node {ranks} --min_count 1"
    log = jobs.train(f"{flags} --memory_budget {13_000 // ranks} --output_dir run").wait()
    assert "commonest" in log
    assert "all resident" in log
    counts = Counter(
        (f"cat_{table}", int(cell, 16))
        for line in (jobs.directory / "train.tsv").read_text().splitlines()
        for table, cell in enumerate(line.split("\t")[14:])
        if cell
    )
    vocabularies = load_file(jobs.directory / "run/model/vocabularies.safetensors")
    kept = {(name, int(i)) for name, ids in vocabularies.items() for i in ids}
    assert min(counts[key] for key in kept) >= max(counts[key] for key in counts.keys() - kept)
    summary = jobs.summary("run")
    assert summary["table_rows"] == len(kept) + 2 * 26
    assert 1000 - 100 * (ranks - 1) <= summary["table_rows"] <= 1000
    assert (summary["optimizer"], summary["embedding_dtype"]) == ("rowwise_adagrad", "bf16")


def test_a_resumed_run_keeps_the_picks_under_another_budget(jobs):
    flags = f"{SHRINK} --adagrad --checkpoint_every 8 --keep_checkpoints 9"
    jobs.train(f"{flags} --memory_budget 13000 --output_dir whole").wait()
    shutil.copytree(jobs.directory / "whole", jobs.directory / "run")
    _, *later = sorted((jobs.directory / "run/checkpoints").glob("step-*"))
    for path in (*later, jobs.directory / "run/model"):
        shutil.rmtree(path)
    assert "keeps what it picked" in jobs.train(f"{flags} --output_dir run --resume").wait()
    assert jobs.losses("run") == jobs.losses("whole")
    got, want = (
        json.loads((jobs.directory / run / "model/manifest.json").read_text())
        for run in ("run", "whole")
    )
    assert got == want


def test_auto_never_changes_the_model(jobs):
    jobs.train(f"{RUN} --num_embeddings 1000 --adagrad --memory_budget 30KiB --output_dir a").wait()
    summary = jobs.summary("a")
    assert (summary["optimizer"], summary["embedding_dtype"]) == ("adagrad", "fp32")
    assert summary["table_rows"] == 26_000


def test_a_budget_without_room_for_one_id_is_refused(jobs):
    assert "no id a row" in jobs.train(f"{SHRINK} --learning_rate 1 --memory_budget 470").wait(1)


def test_new_ids_that_get_no_row_are_named_with_the_remedy(jobs):
    flags = "--fit shrink --min_count 1 --adagrad --memory_budget 13000 --train_data"
    jobs.train(f"{flags} train.tsv --output_dir first").wait()
    log = jobs.train(f"{flags} val.tsv --init_from first").wait()
    assert "no row for any of" in log
    assert "--fit spill" in log


def test_min_count_alone_is_no_change(jobs):
    assert "picked no change." in jobs.train(f"{RUN} --fit shrink --adagrad").wait()
