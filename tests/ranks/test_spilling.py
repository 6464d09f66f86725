"""Tables beyond --memory_budget spill, which changes no bit of the result."""

import resource
import shutil

import pytest
from jobs import HOTROW

RUN = (
    "--train_data train.tsv --val_data val.tsv --num_embeddings 3000 --epochs 2 "
    f"--multi_hot_sizes {','.join(['1', '3'] * 13)} --validation_freq_within_epoch 9 "
    "--learning_rate 0.05 --print_progress=false"
)
ADAGRAD = f"{RUN} --adagrad --batch_size 12"


def files_of(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.safetensors")}


def assert_same_files(jobs, run, reference):
    got, want = (files_of(jobs.directory / name / "model") for name in (run, reference))
    assert len(want) >= 2
    assert got == want
    assert jobs.losses(run) == jobs.losses(reference)


@pytest.mark.parametrize(
    ("options", "budget"),
    [
        ("--adagrad", "50KiB"),
        ("--adagrad", "20KiB"),
        ("--optimizer sgd --clip_grad_norm 0.1 --embedding_regularizer 0.01", "20KiB"),
        ("--optimizer adam --precision fp16 --embedding_dtype fp16", "50KiB"),
        ("--adagrad --nproc_per_node 2", "50KiB"),
        ("--adagrad --nproc_per_node 3 --sharding row --fsdp", "40KiB"),
        ("--optimizer rowwise_adagrad --embedding_dtype bf16 --nproc_per_node 2", "20KiB"),
    ],
)
def test_the_same_weights_as_with_all_rows_resident(jobs, options, budget):
    flags = f"{RUN} --batch_size 12 {options}"
    assert "all resident (--fit auto)" in jobs.train(f"{flags} --output_dir resident").wait()
    log = jobs.train(f"{flags} --memory_budget {budget} --output_dir spilled").wait()
    assert "which spill" in log
    assert_same_files(jobs, "spilled", "resident")
    assert jobs.summary("resident")["spill"] is None
    assert jobs.summary("spilled")["spill"]["fetched_rows"] > 1000


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("budgets", [("50KiB", "60KiB"), ("50KiB", "1GiB"), ("1GiB", "50KiB")])
def test_a_checkpoint_goes_on_under_any_budget(jobs, ranks, budgets):
    flags = f"{ADAGRAD} --embedding_dtype bf16 --nproc_per_node {ranks} --checkpoint_every 15 "
    flags += "--keep_checkpoints 9"
    jobs.train(f"{flags} --output_dir whole").wait()
    jobs.train(f"{flags} --memory_budget {budgets[0]} --output_dir run").wait()
    first, *later = sorted((jobs.directory / "run/checkpoints").glob("step-*"))
    assert files_of(first) == files_of(jobs.directory / "whole/checkpoints" / first.name)
    for path in (*later, jobs.directory / "run/model"):
        shutil.rmtree(path)

    log = jobs.train(f"{flags} --memory_budget {budgets[1]} --output_dir run --resume").wait()
    assert "Resuming after step 15" in log
    assert_same_files(jobs, "run", "whole")


def test_untouched_rows_take_no_memory_and_no_disk(jobs):
    flags = "--train_data train.tsv --num_embeddings 100000000 --adagrad --batch_size 12"
    log = jobs.train(f"{flags} --memory_budget 50KiB --checkpoint_every 99 --output_dir run").wait()
    assert "Tables: 79.9 GiB" in log
    summary = jobs.summary("run")
    assert summary["peak_host_bytes"] < 200 << 20
    touched = sum(len(v) for name, v in jobs.weights("run").items() if name.endswith(".row_ids"))
    assert summary["spill"]["touched_rows"] == touched
    assert summary["spill"]["store_bytes"] < 2 * 32 * touched
    files = [path for path in (jobs.directory / "run").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 1 << 20


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("fault", ["full disk", "small budget", "no directory"])
def test_a_failure_is_explained_and_loses_no_checkpoint(jobs, ranks, fault):
    # Random data needs no file of its own.
    flags = "--num_embeddings 3000 --adagrad --batch_size 12 --limit_train_batches 40 "
    flags += f"--nproc_per_node {ranks} --checkpoint_every 10 --keep_checkpoints 9"
    jobs.train(f"{flags} --output_dir whole").wait()
    shutil.copytree(jobs.directory / "whole", jobs.directory / "run")
    first, *later = sorted((jobs.directory / "run/checkpoints").glob("step-*"))
    for path in (*later, jobs.directory / "run/model"):
        shutil.rmtree(path)
    before = files_of(first)

    def limit_file_sizes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    options, limit, phrases = {
        "full disk": ("50KiB", limit_file_sizes, ("cannot spill", "File too large", "--spill_dir")),
        "small budget": ("4KiB", None, ("different embedding rows", "Raise --memory_budget by")),
        "no directory": ("50KiB --spill_dir absent", None, ("absent", "--spill_dir")),
    }[fault]
    flags += " --output_dir run --resume"
    log = jobs.train(f"{flags} --memory_budget {options}", preexec_fn=limit).wait(1)
    assert all(phrase in log for phrase in phrases), log
    assert files_of(first) == before
    jobs.train(f"{flags} --memory_budget 50KiB").wait()
    assert_same_files(jobs, "run", "whole")


def test_scoring_reads_rows_from_the_files_beyond_its_budget_or_if_asked(jobs):
    jobs.train(f"{ADAGRAD} --output_dir run").wait()
    predict = [HOTROW, "predict", "--model", "run", "--data", "val.tsv", "--output"]
    assert "model's files" not in jobs.start([*predict, "a.csv"]).wait()
    assert "model's files" in jobs.start([*predict, "b.csv", "--memory_budget", "80KiB"]).wait()
    jobs.start([*predict, "c.csv", "--map_rows"]).wait()
    assert len({(jobs.directory / f"{name}.csv").read_text() for name in "abc"}) == 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_evaluation_batch_that_cannot_fit_is_refused_before_training(jobs, ranks):
    flags = f"{ADAGRAD} --test_batch_size 100 --memory_budget 30KiB --nproc_per_node {ranks}"
    log = jobs.train(f"{flags} --print_lr").wait(1)
    assert "different embedding rows" in log
    assert "lr: " not in log


def write_users(jobs, name, users):
    rows = "".join(f"{user},{i % 2}\n" for i, user in enumerate(users))
    (jobs.directory / name).write_text(f"user_id,label\n{rows}")


USERS = (
    "--train_data users.csv --num_embeddings 5000 --adagrad --epochs 1 --batch_size 200 "
    "--shuffle_training_set=false --memory_budget 1650 --output_dir run"
)


def test_shuffled_features_fit_where_sorted_batches_do(jobs):
    write_users(jobs, "users.csv", [1000 + i // 10 for i in range(2000)])
    jobs.train(f"{USERS} --val_data users.csv").wait()
    assert jobs.summary("run")["feature_worth"].keys() == {"user_id"}


def test_a_late_batch_that_cannot_fit_leaves_the_weights(jobs):
    write_users(jobs, "users.csv", [1000 + i // 10 for i in range(2000)] + list(range(2000, 2200)))
    log = jobs.train(f"{USERS} --val_fraction 0").wait(1)
    assert "The weights after step 10 are in run/unfinished-model" in log
