"""Id statistics: where they are chosen, and that they stay honest through every way of running."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from tables import auc, coin
from visits import evaluation

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "examples" / "id_statistics.py")


def habits(rows, seed=0):
    """The label depends on the user, the shop and the slot together, and on none of them alone."""
    rng = np.random.default_rng(seed)
    user, shop, slot = rng.integers([[150], [6], [3]], size=(3, rows))
    truth = np.random.default_rng(9)
    logits = (
        1.5 * truth.normal(size=(150, 6))[user, shop]
        + 1.5 * truth.normal(size=(150, 6, 3))[user, shop, slot]
    )
    return {
        "user": [f"u{u}" if u else None for u in user],
        "shop": (shop * 1000).tolist(),
        "slot_id": slot.tolist(),
        "hour": (seed * rows + rng.permutation(rows)).tolist(),
        "clicked": coin(rng, logits),
    }


OPTIONS = "--label clicked --features user,shop,slot_id"


@pytest.fixture
def tables(folder):
    folder.write("train.csv", habits(12_000))
    folder.write("val.csv", habits(3000, 1))
    return folder


def test_random_labels_and_nearly_unique_ids_stay_at_chance(folder):
    rng = np.random.default_rng(0)
    table = {name: rng.integers(12_000, size=20_000).tolist() for name in ("a_id", "b_id")}
    folder.write("train.csv", table | {"clicked": coin(rng, np.zeros(20_000))})
    assert "Id statistics: none" in folder.train("--label clicked --epochs 1", run="chosen")
    assert "Id statistics (counts and mean labels as extra inputs), in" in folder.train(
        "--label clicked --id_statistics --epochs 3"
    )
    summary = folder.json("run/summary.json")
    assert summary["train_loss"] > np.log(2) - 0.003
    assert summary["val_auroc"] == pytest.approx(0.5, abs=0.04)


def test_they_find_combinations_and_export(tables):
    said = tables.train(f"{OPTIONS} --val_data val.csv")
    assert '"user" with "shop" with "slot_id"' in said
    tables.train(f"{OPTIONS} --val_data val.csv --id_statistics=false", run="plain")
    tables.train(f"{OPTIONS} --interaction_type dcn --epochs 0", run="reference")
    for run in ("plain", "reference"):
        assert "statistics_file" not in tables.json(f"{run}/model/manifest.json")
    summary = tables.json("run/summary.json")
    assert summary["val_auroc"] > tables.json("plain/summary.json")["val_auroc"] + 0.015
    assert evaluation(tables)["auroc"] == summary["val_auroc"]
    assert min(summary["feature_worth"].values()) > 0.03

    rows = habits(300, 2)
    rows["user"][0], rows["shop"][1], rows["slot_id"][2] = "stranger", None, 77
    tables.write("new.csv", rows)
    tables.run("export run --output m.onnx", device="")
    inputs = {
        "user": np.array([user or "" for user in rows["user"]], object),
        "shop": np.array(rows["shop"], float),
        "slot_id": np.array(rows["slot_id"]),
    }
    (exported,) = onnxruntime.InferenceSession(tables.path / "m.onnx").run(["clicked"], inputs)
    np.testing.assert_allclose(exported, tables.scores("new.csv"), rtol=1e-4, equal_nan=False)

    tables.run("export run --output m.safetensors", device="")
    statistics = EXAMPLE["IdStatistics"](tables.path / "m.safetensors.statistics.safetensors")
    edges = tables.json("run/model/manifest.json")["columns"]["used"][1]["edges"]
    trained = habits(12_000)
    key = trained["user"][5], trained["shop"][5], trained["slot_id"][5]
    count = list(zip(trained["user"], trained["shop"], trained["slot_id"], strict=True)).count(key)
    known, unknown = (
        statistics.inputs(
            {"user": user, "shop": EXAMPLE["bucket_id"](edges, key[1]), "slot_id": key[2]}
        )
        for user in (key[0], "stranger")
    )
    assert known[-2] - unknown[-2] == pytest.approx(np.log1p(count))


def test_held_out_rows_are_counted_only_after_validation(tables):
    assert "now count the held-out rows too" in tables.train(f"{OPTIONS} --epochs 2")
    tables.train(f"{OPTIONS} --epochs 2 --val_fraction 0.1", run="apart")
    one, other = (tables.json(f"{run}/summary.json") for run in ("run", "apart"))
    assert one["val_auroc"] == other["val_auroc"]
    labels = habits(3000, 1)["clicked"]
    assert auc(labels, tables.scores("val.csv")) > auc(labels, tables.scores("val.csv", "apart"))


@pytest.mark.parametrize("order", ["", "--time_column hour"])
def test_a_resumed_run_ends_with_the_same_bits(tables, order):
    options = f"{OPTIONS} {order} --epochs 2 --checkpoint_every 100 --keep_checkpoints 9"
    tables.train(options)
    whole = tables.checksums()
    assert "statistics.safetensors" in whole
    shutil.rmtree(tables.path / "run/model")
    for checkpoint in sorted((tables.path / "run/checkpoints").glob("step-*"))[1:]:
        shutil.rmtree(checkpoint)
    assert "Resuming after step 100" in tables.train(f"{options} --resume")
    assert tables.checksums() == whole


def test_an_update_adds_new_rows_and_never_counts_a_row_twice(tables):
    tables.train(f"{OPTIONS} --val_data val.csv")
    first = tables.json("run/summary.json")
    update = "--init_from run --val_data val.csv --epochs 1 --learning_rate 0.003"
    assert "start afresh" in tables.train(update, run="again")
    assert tables.json("again/summary.json")["train_loss"] > first["val_logloss"] - 0.05
    tables.write("more.csv", habits(12_000, 3))
    said = tables.train(update, "more.csv", "more")
    assert tables.json("more/summary.json")["val_auroc"] > first["val_auroc"] + 0.01, said


def test_they_count_in_the_plan_and_the_budget(tables):
    def host_bytes(options):
        said = tables.run(f"plan --train_data train.csv {OPTIONS} --json {options}")
        return int(said.partition('"host_bytes": ')[2].partition(",")[0])

    tables.train(f"{OPTIONS} --val_fraction 0.1 --epochs 1")
    taken = tables.json("run/summary.json")["id_statistics_bytes"]
    assert host_bytes("") - host_bytes("--id_statistics=false") >= taken > 100_000
    said = tables.train(f"{OPTIONS} --epochs 1 --fit shrink --memory_budget 400KiB", run="small")
    assert "leave out ids and pairs with fewer than" in said
    assert tables.json("small/summary.json")["id_statistics_bytes"] <= 100 * 1024


def test_a_damaged_file_is_refused(tables):
    tables.train(f"{OPTIONS} --epochs 1")
    path = tables.path / "run/model/statistics.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert "statistics.safetensors" in tables.run("eval --model run --data val.csv", status=1)
