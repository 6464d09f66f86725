"""`hotrow plan` says what a run then does."""

import json
import subprocess

import pytest
import tomllib
from jobs import HOTROW, MODEL, ROOT

CONFIG = ROOT / "examples" / "mlperf.toml"
MLPERF = f"--config {CONFIG} --batch_size 2048 --in_memory_binary_criteo_path not-yet-there"


def plan(flags, directory=None):
    words = [HOTROW, "plan", "--json", *flags.split()]
    return json.loads(subprocess.run(words, cwd=directory, capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "options",
    [
        "--num_embeddings 5000 --adagrad",
        "--min_count 2 --optimizer adam --precision bf16",
        "--num_embeddings 5000 --adagrad --nproc_per_node 3 --fsdp",
        "--num_embeddings 5000 --adagrad --nproc_per_node 2 --memory_budget 1MiB",
        "--min_count 1 --adagrad --fit shrink --memory_budget 20KiB",
    ],
)
def test_a_run_allocates_what_was_planned(jobs, options):
    flags = f"--train_data train.tsv --val_data val.tsv --batch_size 24 {options}"
    planned = plan(f"{MODEL} {flags} --output_dir run", jobs.directory)
    assert not (jobs.directory / "run").exists()
    jobs.train(f"{flags} --output_dir run").wait()
    summary = jobs.summary("run")
    assert sum(rank["planned_bytes"] for rank in planned["ranks"]) == summary["planned_bytes"]
    assert sum(table["rows"] for table in planned["tables"]) == summary["table_rows"]
    assert planned["outcome"] == ("spill" if summary["spill"] else "resident")


def test_each_table_takes_its_rows_with_their_state_and_marks():
    rows = tomllib.loads(CONFIG.read_text())["num_embeddings_per_feature"]
    tables = plan(f"{MLPERF} --devices 8x80GiB")["tables"]
    assert [table["bytes"] for table in tables] == [size * (2 * 4 * 128 + 1) for size in rows]


@pytest.mark.parametrize("devices", ["8x24GiB", "24GiB,16GiB", "80GiB"])
def test_each_remedy_does_what_it_says(devices):
    first = plan(f"{MLPERF} --devices {devices}")
    assert first["outcome"] == "spill"
    assert all(rank["total_bytes"] <= rank["free_bytes"] for rank in first["ranks"])
    assert len(first["remedies"]) == 6
    for remedy in first["remedies"]:
        assert remedy["cost"]
        options = remedy["options"]
        if "ranks" in options:
            options = f"--devices {options.split()[0]}x{devices.split(',')[0].split('x')[-1]}"
        else:
            options += f" --devices {devices}"
        is_resident = plan(f"{MLPERF} {options}")["outcome"] == "resident"
        assert is_resident == (remedy["fits"] and "--fit spill" not in options), options


def test_the_whole_mlperf_model_fits_one_h100_when_shrunk():
    shrunk = plan(f"{MLPERF} --devices 80GB --fit shrink")
    assert shrunk["outcome"] == "resident"
    assert sum(table["rows"] for table in shrunk["tables"]) == 204_184_588
    assert round(shrunk["ranks"][0]["table_bytes"] / 1e9) == 53


def test_a_model_that_cannot_run_is_given_a_smaller_batch():
    refused = plan(f"{MLPERF} --devices 4GiB --batch_size 65536")
    assert refused["outcome"] == "refused"
    options = refused["remedies"][0]["options"]
    assert plan(f"{MLPERF} --devices 4GiB {options}")["outcome"] == "spill"


@pytest.mark.parametrize("devices", ["8", "0x24GiB", "2000x1GiB", "8xlarge"])
def test_bad_devices_are_refused(jobs, devices):
    assert "--devices" in jobs.start([HOTROW, "plan", "--devices", devices]).wait(2)


@pytest.mark.parametrize("ranks", [2, 8, 24, 64, 256])
def test_stored_bags_send_no_more_ids_than_a_sample_has(ranks):
    flags = f"--config {CONFIG} --synthetic_multi_hot_criteo_path not-yet-there --batch_size 2112"
    planned = plan(f"{flags} --devices {ranks}x141GB --ranks_per_host 8")
    # 200 of the 214 are in tables that are not replicated, and a rank keeps its own.
    assert planned["traffic_per_sample"]["ids"] == pytest.approx(200 * (ranks - 1) / ranks)
    assert sum(rank["lookups_per_sample"] for rank in planned["ranks"]) == pytest.approx(200)


def test_few_vectors_cross_between_the_hosts_of_64_gpus():
    flags = f"{MLPERF} --devices 64x80GiB"
    together, apart = plan(flags), plan(f"{flags} --ranks_per_host 8")
    assert together["traffic_per_sample"]["vectors_between_hosts"] == 0
    assert [rank["host"] for rank in apart["ranks"]] == [rank // 8 for rank in range(64)]
    # Each of 16 tables sends at least one to the seven eighths of the samples on other hosts.
    assert 14 <= apart["traffic_per_sample"]["vectors_between_hosts"] <= 25


def test_buffers_follow_a_ranks_share():
    def largest_buffers(ranks):
        planned = plan(f"{MLPERF} --batch_size 8192 --devices {ranks}x80GiB --ranks_per_host 8")
        return max(rank["total_bytes"] - rank["table_bytes"] for rank in planned["ranks"])

    assert largest_buffers(64) < 1.5 * largest_buffers(8)


@pytest.mark.parametrize("options", ["", "--sharding row --fsdp"])
def test_a_run_sends_what_was_planned(jobs, options):
    bags = ",".join(["1", "2"] * 12 + ["3", "90"])
    flags = f"--num_embeddings 5000 --multi_hot_sizes {bags} --batch_size 256 --nproc_per_node 3"
    planned = plan(f"{MODEL} {flags} {options}")["traffic_per_sample"]["bytes"]
    jobs.train(f"{flags} {options} --output_dir run").wait()
    assert jobs.summary("run")["exchanged_bytes_per_sample"] == pytest.approx(planned, rel=0.01)


@pytest.mark.parametrize("count", ["0", "-8", "eight", "2000"])
def test_bad_ranks_per_host_are_refused(jobs, count):
    assert "--ranks_per_host" in jobs.start([HOTROW, "plan", "--ranks_per_host", count]).wait(2)


def test_a_cache_that_may_not_hold_a_batch_is_no_sure_remedy():
    tight = plan(f"{MLPERF} --devices 24GiB --memory_budget 200KiB")
    assert not tight["ranks"][0]["holds_any_batch"]
    assert {r["options"]: r["fits"] for r in tight["remedies"]}["--fit spill"] is False


def test_ranks_that_need_not_spill_are_told_of_auto():
    remedies = plan(f"{MLPERF} --devices 8x80GiB --fit spill --memory_budget 30GiB")["remedies"]
    assert [remedy["options"] for remedy in remedies] == ["--fit auto"]


def test_replicas_that_leave_no_room_get_another_sharding():
    flags = f"{MODEL} --adagrad --num_embeddings 200 --nproc_per_node 2 --memory_budget 50KiB"
    assert plan(flags)["remedies"][0]["options"] == "--sharding table"
    assert plan(f"{flags} --sharding table")["outcome"] == "spill"


def test_a_missing_spill_directory_is_noted(jobs):
    words = [HOTROW, "plan", *f"{MLPERF} --memory_budget 1GiB --spill_dir absent".split()]
    assert "cannot spill to absent" in jobs.start([*words, "--device", "cpu"]).wait()
