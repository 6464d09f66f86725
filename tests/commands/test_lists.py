"""A batch's room follows the ids that it really has, in training and in scoring."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from running import hotrow, lists, predict, read_json

TRAIN = "train --train_data train.parquet --epochs 1 --feature_worth=false --overwrite"
SMALL = "--embedding_dim 4 --dense_arch_layer_sizes 4 --over_arch_layer_sizes 8,1"


def write_lists(path, lengths, ids=500):
    """`lengths` is [columns, rows]."""
    rng = np.random.default_rng(0)
    columns = {f"l{i}": lists(rng, own, ids) for i, own in enumerate(lengths)}
    table = pa.table(columns | {"label": rng.integers(2, size=len(lengths[0]))})
    pq.write_table(table, path)
    return table


def assert_close(got, want):
    # Products of another shape round in another way.
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize(("sizes", "lengths"), [("3,1", [120, 1]), ("1,1,24", [2, 0, 150])])
def test_lists_far_longer_than_in_training_score_as_in_small_files(tmp_path, sizes, lengths):
    write_lists(tmp_path / "train.parquet", np.full((len(lengths), 300), 2))
    hotrow(tmp_path, f"{TRAIN} {SMALL} --output_dir run --multi_hot_sizes {sizes}")
    table = write_lists(tmp_path / "new.parquet", np.tile(lengths, (1024, 1)).T)
    chosen = [0, 500, 1023]
    pq.write_table(table.take(chosen), tmp_path / "few.parquet")
    assert_close(predict(tmp_path, "new.parquet")[chosen], predict(tmp_path, "few.parquet"))


@pytest.mark.parametrize("ranks", [1, 4])
def test_one_long_list_adds_only_its_own_ids_to_the_plan(tmp_path, ranks):
    def planned(longest):
        lengths = np.ones((3, 10_000), int)
        lengths[:, 77] = longest
        write_lists(tmp_path / "train.parquet", lengths)
        line = f"plan --train_data train.parquet --batch_size 2048 --devices {ranks}x8GiB --json"
        return json.loads(hotrow(tmp_path, line))["ranks"][0]["planned_bytes"]

    # Four batches are held at once, at under 64 bytes an id.
    assert 0 < planned(4096) - planned(1) < 3 * 4096 * 4 * 64


@pytest.mark.parametrize(
    "options",
    ["", "--nproc_per_node 2 --sharding row", "--nproc_per_node 2 --sharding replicate"],
)
def test_batches_beyond_the_plan_train_to_the_same_weights_when_rows_spill(tmp_path, options):
    # In order, one batch gets all the long lists, which the mean of 1,024 rows does not foresee.
    lengths = np.ones((2, 1100), int)
    lengths[:, 320:352] = 40
    write_lists(tmp_path / "train.parquet", lengths, ids=20_000)
    line = (
        f"{TRAIN} {SMALL} --val_data train.parquet --num_embeddings 20000 --batch_size 32 "
        f"--shuffle_training_set=false --clip_grad_norm 0.1 --pooling mean {options}"
    )
    hotrow(tmp_path, f"{line} --output_dir run")
    scores = predict(tmp_path, "train.parquet")[:, 0]
    labels = pq.read_table(tmp_path / "train.parquet")["label"].to_numpy()
    loss = -np.log(np.where(labels == 1, scores, 1 - scores)).mean()
    assert read_json(tmp_path / "run/summary.json")["val_logloss"] == pytest.approx(loss, rel=1e-6)
    if "replicate" in options:
        return
    assert "which spill" in hotrow(tmp_path, f"{line} --output_dir spilled --memory_budget 100KiB")
    got, want = (read_json(tmp_path / run / "model/manifest.json") for run in ("spilled", "run"))
    assert got["files"] == want["files"]


def test_the_budget_that_trained_a_model_scores_it(tmp_path):
    write_lists(tmp_path / "train.parquet", np.full((2, 1500), 3), ids=20_000)
    budget = "--memory_budget 8KiB"
    hotrow(
        tmp_path,
        f"{TRAIN} {SMALL} --num_embeddings 20000 --batch_size 16 --output_dir run {budget}",
    )
    assert_close(predict(tmp_path, "train.parquet", budget), predict(tmp_path, "train.parquet"))
    hotrow(tmp_path, f"eval --model run --data train.parquet {budget}")

    write_lists(tmp_path / "long.parquet", np.full((2, 3), 4000), ids=20_000)
    assert_close(predict(tmp_path, "long.parquet", budget), predict(tmp_path, "long.parquet"))
