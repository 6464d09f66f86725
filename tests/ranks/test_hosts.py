"""Two hosts of two ranks: what they compute, and what crosses the link between them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hosts import linked_hosts, start_on_two_hosts
from jobs import HOTROW, MODEL, ROOT

pytestmark = pytest.mark.launchers

# Table 20 has more lookups than one host should make.
BAGS = "--multi_hot_sizes 3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,12,300,27,10,3,1,1"
SIZES = "--num_embeddings_per_feature " + ",".join(["9000", "5", "3000", "700"] * 6 + ["1", "9"])


def train_on_two_hosts(jobs, hosts, flags):
    first, *others = start_on_two_hosts(jobs, hosts, [flags] * 2)
    for rank in others:
        rank.wait()
    return first.wait()


def bytes_on_the_link(host):
    """In both directions."""
    lines = Path(f"/proc/{host.pid}/net/dev").read_text().splitlines()
    (counts,) = (line.partition(":")[2].split() for line in lines if "wire:" in line)
    return int(counts[0]) + int(counts[8])


@pytest.mark.parametrize(
    "options",
    [
        "--pooling mean --optimizer adam --eps 1e-3 --clip_grad_norm 0.05",
        "--exact_multi_hot --optimizer rowwise_adagrad --eps 1e-2 --sharding row --fsdp",
    ],
)
def test_two_hosts_give_one_ranks_result(jobs, options):
    flags = f"--train_data train.tsv --val_data val.tsv --epochs 2 {SIZES} {BAGS} {options}"
    shared = f"{flags} --batch_size 12 --output_dir four --print_sharding_plan"
    assert "of 300, split by row" in train_on_two_hosts(jobs, linked_hosts(jobs), shared)
    jobs.train(f"{flags} --batch_size 48 --output_dir one").wait()
    jobs.assert_same_run("four", "one", 1e-5)


@pytest.mark.parametrize("sharding", ["auto", "row", "table"])
def test_the_link_carries_what_the_plan_says(jobs, sharding, record_property):
    flags = f"{SIZES} {BAGS} --embedding_dim 64 --dense_arch_layer_sizes 64 --learning_rate 0.01"
    flags += f" --over_arch_layer_sizes 256,1 --batch_size 512 --sharding {sharding}"
    words = f"plan --json {MODEL} {flags} --nproc_per_node 4 --ranks_per_host 2".split()
    plan = json.loads(subprocess.run([HOTROW, *words], capture_output=True, check=True).stdout)
    planned = plan["traffic_per_sample"]

    # The difference between two runs leaves out starting, evaluating and ending.
    hosts = linked_hosts(jobs)
    totals = []
    for steps in (2, 22):
        before = bytes_on_the_link(hosts[0])
        limits = f"--limit_train_batches {steps} --limit_val_batches 1 --limit_test_batches 1"
        train_on_two_hosts(jobs, hosts, f"{flags} {limits}")
        totals.append(bytes_on_the_link(hosts[0]) - before)
    measured = (totals[1] - totals[0]) / (20 * 4 * 512)

    record_property("measured_over_planned", measured / planned["bytes_between_hosts"])
    # The link also carries the headers of TCP.
    assert 0.995 < measured / planned["bytes_between_hosts"] < 1.03
    assert planned["vectors_between_hosts"] * 2 * 64 * 4 > 0.7 * measured


def test_a_released_checkpoint_resumes_on_two_hosts(jobs):
    fixture = ROOT / "tests/fixtures/models/v1"
    shutil.copytree(fixture / "checkpoint", jobs.directory / "run")
    flags = f"--train_data {fixture}/val.tsv --val_data {fixture}/val.tsv --optimizer adam "
    flags += "--eps 1e-3 --resume --output_dir run --sharding row "
    flags += "--embedding_dim 2 --dense_arch_layer_sizes 2 --over_arch_layer_sizes 3,1"
    assert "Resuming after step 3" in train_on_two_hosts(jobs, linked_hosts(jobs), flags)
    unbroken = json.loads((fixture / "checkpoint/summary.json").read_text())
    for figure in ("train_loss", "val_logloss"):
        assert jobs.summary("run")[figure] == pytest.approx(unbroken[figure], abs=1e-6)
