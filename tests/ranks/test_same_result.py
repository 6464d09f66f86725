"""The number of ranks and the plan change nothing but rounding."""

import itertools
import re

import pytest
from jobs import HOTROW, free_port, rank_variables

DATA = "--train_data train.tsv --val_data val.tsv --epochs 2 --validation_freq_within_epoch 4"
BAGS = "--multi_hot_sizes 3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,12,100,27,10,3,1,1"
SIZES = "--num_embeddings_per_feature " + ",".join(["700", "5", "40", "300"] * 6 + ["1", "9"])
# A large epsilon keeps Adagrad and Adam from turning the rounding of a tiny gradient into a step.
RECIPES = {
    "adam": f"{SIZES} {BAGS} --pooling mean --multi_hot_distribution_type pareto --optimizer adam "
    "--eps 1e-3 --clip_grad_norm 0.05 --interaction_type dcn --dcn_low_rank_dim 700",
    "rowwise": f"{SIZES} {BAGS} --exact_multi_hot --optimizer rowwise_adagrad --eps 1e-2",
    "vocabularies": "--min_count 2 --learning_rate 0.1",
}
PLANS = ("auto", "table", "row", "replicate")


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_plan_gives_one_ranks_result(jobs, recipe):
    # 482 rows in batches of 48 end with a batch of 2, which leaves some ranks with none.
    flags = f"{DATA} {RECIPES[recipe]}"
    jobs.train(f"{flags} --batch_size 48 --output_dir one").wait()
    # Between them, the three recipes cover every combination.
    cases = list(itertools.product(("false", "true"), PLANS, (2, 3, 4)))
    number = list(RECIPES).index(recipe)
    for i, (fsdp, plan, ranks) in enumerate(cases):
        if (i + i // 3) % 3 != number:
            continue
        run = f"{plan}-{ranks}-{fsdp}"
        shared = f"--nproc_per_node {ranks} --sharding {plan} --fsdp={fsdp} --output_dir {run}"
        log = jobs.train(f"{flags} --batch_size {48 // ranks} {shared}").wait()
        # The parity tests' bound.
        jobs.assert_same_run(run, "one", 1e-5)
        assert log.count("Number of val samples: 101\n") == 6
        assert jobs.summary(run)["train_samples"] == 964
        # One pair of rows that swaps places moves it by 1 / (25 * 76).
        assert abs(jobs.summary(run)["val_auroc"] - jobs.summary("one")["val_auroc"]) < 1e-3


def test_an_fp16_overflow_on_one_rank_skips_the_step_on_all(jobs):
    flags = "--train_data train.tsv --precision fp16 --limit_train_batches 12 --num_embeddings 50"
    flags += " --adagrad --learning_rate 1"
    jobs.train(f"{flags} --batch_size 2 --output_dir one").wait()
    jobs.train(f"{flags} --batch_size 1 --nproc_per_node 2 --fsdp --output_dir two").wait()
    assert 0 < jobs.summary("two")["skipped_steps"] == jobs.summary("one")["skipped_steps"] < 12


def test_fsdp_saves_dense_memory(jobs):
    flags = "--over_arch_layer_sizes 256,256,256,256,256,256,256,256,1 --optimizer adam "
    flags += "--num_embeddings 9 --nproc_per_node 4 --batch_size 4 --limit_train_batches 1"
    for fsdp in ("false", "true"):
        jobs.train(f"{flags} --fsdp={fsdp} --output_dir {fsdp}").wait()
    sharded, whole = (jobs.summary(run)["dense_bytes_per_rank"] for run in ("true", "false"))
    assert sharded < whole / 2


def test_the_plan_is_shown_and_keeps_to_the_budget(jobs):
    flags = "--num_embeddings 10000 --adagrad --nproc_per_node 3 --print_sharding_plan "
    flags += "--limit_train_batches 1 --memory_budget"
    log = jobs.train(f"{flags} 2.8MiB").wait()
    assert "whole on rank 2" in log
    assert "split by row: " in log
    assert "changes results by rounding" in log
    assert "by rounding" not in jobs.train(f"{flags} 1GiB").wait()
    assert all(float(size) <= 2.8 for size in re.findall(r"rank \d: .*tables ([\d.]+) MiB", log))
    assert "which spill on " in jobs.train(f"{flags} 2.5MiB").wait()


def test_ranks_with_unlike_memory_share_a_model(jobs):
    flags = "--train_data train.tsv --num_embeddings 10000 --learning_rate 0.1"
    shared = f"{flags} --batch_size 24 --print_sharding_plan --output_dir two --memory_budget"
    port = free_port()
    large, small = (
        jobs.train(f"{shared} {budget}", rank_variables(rank, 2, port))
        for rank, budget in enumerate(("3.1MiB", "1.2MiB"))
    )
    small.wait()
    sizes = [float(size) for size in re.findall(r"\nrank \d: .*tables ([\d.]+) MiB", large.wait())]
    assert 3 <= sizes[0] <= 3.1 and 1.1 <= sizes[1] <= 1.2
    jobs.train(f"{flags} --batch_size 48 --output_dir one").wait()
    jobs.assert_same_run("two", "one", 1e-5)


def test_doctor_shows_every_rank_and_the_bandwidth(jobs):
    log = jobs.start([HOTROW, "doctor", "--nproc_per_node", 3, "--device", "cpu"]).wait()
    assert re.findall(r"rank (\d): host \S+, cpu: .* free", log) == ["0", "1", "2"]
    assert re.search(r"TCP all-reduce of 16.0 MiB: [\d.]+ ms, [\d.]+ GB/s", log)
