"""What the bundle concludes from runs' files and words."""

import json
import math

import numpy as np
import pytest
from gpu_run import spill_store
from gpu_training.plan import GpuPlan
from harness.process import CommandError
from harness.trainers import model_flags
from runner.saved_run import Difference, SavedRun
from safetensors.numpy import save_file


def saved(folder, dense=(1, 1), rows=None, losses=(0.7, 0.6), shards=1):
    rows = rows or {4: 1, 5: 2, 9: 3}
    (folder / "model").mkdir(parents=True)
    save_file({"w": np.float32(dense)}, folder / "model/dense.safetensors")
    for shard in range(shards):
        ids = sorted(rows)[shard::shards]
        tensors = {"t.row_ids": np.int64(ids), "t.rows": np.float32([[rows[i]] for i in ids])}
        save_file(tensors, folder / f"model/tables-{shard}.safetensors")
    lines = [json.dumps({"split": "train", "loss": loss}) for loss in losses]
    (folder / "metrics.jsonl").write_text("\n".join(lines))
    return SavedRun.read(folder)


@pytest.mark.parametrize(
    ("changes", "loss", "path"),
    [
        ({"shards": 2}, 0, 0),
        ({"dense": (1, 0)}, 0, 1),
        ({"rows": {4: 1, 5: 2, 9: 2.5}}, 0, 0.25),
        ({"losses": (0.7, 0.9)}, 0.5, 0),
        ({"dense": (1, math.nan)}, 0, math.inf),
        ({"rows": {4: 1, 5: math.nan, 9: 3}}, 0, math.inf),
        ({"rows": {4: 1, 6: 2, 9: 3}}, 0, math.inf),
        ({"losses": (0.7, math.nan)}, math.inf, 0),
        ({"losses": (0.7,)}, math.inf, 0),
    ],
)
def test_runs_are_compared_by_how_far_the_weights_moved(tmp_path, changes, loss, path):
    initial = saved(tmp_path / "initial", dense=(1, 0), rows={4: 1, 5: 2, 9: 1})
    got, want = saved(tmp_path / "got", **changes), saved(tmp_path / "want")
    difference = Difference.between(got, want, initial)
    assert (difference.loss, difference.path) == pytest.approx((loss, path))


def test_runs_that_learn_nothing_do_not_agree(tmp_path):
    run = saved(tmp_path)
    assert Difference.between(run, run, run).path == math.inf


def test_spilling_names_the_store_that_the_run_named():
    start = "9 of 99 rows stay on the GPU in 1 KiB, and other rows that training changes go to"
    assert spill_store(f"{start} up to 2 GiB of host memory") == "host memory"
    assert spill_store(f"{start} a file of up to 4 GiB in /tmp") == "a file"
    with pytest.raises(CommandError, match="did not say"):
        spill_store("Tables: 1 GiB of fp32 rows, all resident")


@pytest.mark.parametrize(
    ("most_rows", "largest"), [(None, [10**7, 10**7, 4 * 10**7]), (1000, [1000] * 3)]
)
def test_only_bf16_rows_are_uncut_unless_the_card_is_small(most_rows, largest):
    variants = GpuPlan("mlperf", [8192], most_rows, 10**6, ["eager"], []).variants(8192)
    assert [max(variant.workload.table_rows) for variant in variants] == largest
    narrow = {"--optimizer=rowwise_adagrad", "--embedding_dtype=bf16"}
    assert [narrow < set(model_flags(each.workload)) for each in variants] == [False, False, True]
