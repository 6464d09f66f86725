"""Each task trains, predicts and is measured as scikit-learn measures it."""

from itertools import permutations

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics
from visits import EVERY_TASK, KINDS, TASKS, evaluation, predictions, visits

CLASSES = [f"kind={kind}" for kind in KINDS]


def close(value):
    return pytest.approx(value, rel=2e-5)


@pytest.mark.parametrize("multi_task", ["shared", "towers", "mmoe", "ple"])
def test_every_task_at_once(folder, multi_task):
    val = visits(1500, 1)
    folder.write("train.csv", visits(5000))
    folder.write("val.csv", val)
    said = folder.train(f"{EVERY_TASK} --val_data val.csv --multi_task {multi_task} --epochs 4")
    assert "Warning" not in said
    pq.write_table(pa.table(val), folder.path / "val.parquet")
    folder.run("predict --model run --data val.parquet --output s.parquet")
    scored = pq.read_table(folder.path / "s.parquet")
    got = {name: scored[name].to_numpy() for name in scored.column_names}
    assert set(got) == {*TASKS, *CLASSES} - {"kind"}
    figures = evaluation(folder)["labels"]
    assert figures == folder.json("run/summary.json")["val_labels"]

    shares = np.column_stack([got[name] for name in CLASSES])
    truth = [list(KINDS).index(kind) for kind in val["kind"]]
    assert figures["kind"]["logloss"] == close(metrics.log_loss(truth, shares))
    assert figures["kind"]["accuracy"] == close(metrics.accuracy_score(truth, shares.argmax(1)))
    assert figures["kind"]["macro_f1"] == close(
        metrics.f1_score(truth, shares.argmax(1), average="macro")
    )
    assert figures["kind"]["normalized_entropy"] < 0.85
    assert figures["clicked"]["auroc"] == close(
        metrics.roc_auc_score(val["clicked"], got["clicked"])
    )
    for name, least_r2 in {"price": 0.8, "stay": 0.5, "orders": 0.4, "spend": 0.15}.items():
        pair = val[name], got[name]
        assert figures[name]["rmse"] == close(metrics.root_mean_squared_error(*pair))
        assert figures[name]["mae"] == close(metrics.mean_absolute_error(*pair))
        assert figures[name]["r2"] == close(metrics.r2_score(*pair))
        assert figures[name]["calibration"] == close(got[name].mean() / np.mean(val[name]))
        assert figures[name]["r2"] > least_r2
    for name, power in {"orders": 1, "spend": 1.5}.items():
        want = metrics.mean_tweedie_deviance(val[name], got[name], power=power)
        assert figures[name]["deviance"] == close(want)
    # A soft label is a positive row and a negative one, with weights.
    rate = np.array(val["rate"])
    twice = np.repeat([1, 0], len(rate)), np.tile(got["rate"], 2)
    weights = np.concatenate([rate, 1 - rate])
    assert figures["rate"]["logloss"] == close(metrics.log_loss(*twice, sample_weight=weights))
    assert figures["rate"]["auroc"] == close(metrics.roc_auc_score(*twice, sample_weight=weights))
    assert np.abs(got["rate"] - rate).mean() < 0.08

    folder.run("export run --output m.onnx", device="")
    inputs = {name: np.array(val[name]) for name in ("user_id", "x")}
    inputs["shop"] = np.array(val["shop"], object)
    exported = onnxruntime.InferenceSession(folder.path / "m.onnx").run(list(got), inputs)
    np.testing.assert_allclose(exported, list(got.values()), rtol=1e-4, equal_nan=False)

    folder.run("report run", device="")
    page = (folder.path / "report.html").read_text()
    assert all(words in page for words in ("Calibration of spend", "Macro F1", "val/r2 of price"))


def test_ranks_change_only_rounding(folder):
    table = visits(900)
    table["price"][::3] = [None] * 300
    folder.write("train.csv", table)
    options = f"{EVERY_TASK} --multi_task ple --epochs 1 --optimizer sgd --learning_rate 0.02"
    folder.train(options)
    folder.train(f"{options} --nproc_per_node 3 --sharding row --fsdp", run="three")
    assert folder.json("three/summary.json")["id_statistics_bytes"] > 0
    alone, shared = (predictions(folder, "train.csv", run) for run in ("run", "three"))
    for name, values in alone.items():
        np.testing.assert_allclose(shared[name], values, rtol=2e-3, equal_nan=False)
    one, three = (folder.json(f"{run}/summary.json")["val_labels"] for run in ("run", "three"))
    assert three["kind"] == pytest.approx(one["kind"], rel=0.03)
    assert three["price"] == pytest.approx(one["price"], rel=2e-3)


@pytest.mark.parametrize(
    ("label", "printed"),
    [
        ("clicked", "(binary)"),
        ("kind", "(multiclass, with 4 classes"),
        ("price", "(regression)"),
        ("orders", "for counts there is --task poisson"),
        ("spend", "--task tweedie usually suits"),
        ("rate", "If it holds probabilities, add --task binary"),
    ],
)
def test_the_task_is_inferred_and_printed(folder, label, printed):
    table = visits(1000, labels=[label])
    if label == "orders":
        table[label] = np.minimum(table[label], 9).tolist()
    folder.write("train.csv", table)
    assert printed in folder.train(f"--label {label} --epochs 1")


@pytest.mark.parametrize(
    ("label", "options", "value", "cause"),
    [
        ("clicked", "", 2, "2 is not a label"),
        ("clicked", "", 0.5, "is not a label"),
        ("clicked", "", "maybe", "is not a label"),
        ("rate", "--task binary", "high", "a number from 0 to 1"),
        ("rate", "--task binary", 37.5, "a number from 0 to 1"),
        ("orders", "--task poisson", -1, "is not a target for --task poisson"),
        ("spend", "--task tweedie", -0.5, "is not a target for --task tweedie"),
        ("price", "", "inf", "Use a finite number"),
        ("price", "", "n.a.", "is not a target"),
    ],
)
def test_a_bad_label_is_named(folder, label, options, value, cause):
    table = visits(500, labels=[label])
    table[label][98] = value
    folder.write("train.csv", table)
    said = folder.train(f"--label {label} {options}", status=1)
    assert f"line 100: column {label}" in said
    assert cause in said.replace('"', "")


def test_classes(folder):
    # The rare class comes only after the rows that give the other columns their roles.
    rows = 270_000
    folder.write("train.csv", "x,y\n" + "1,b\n2,A\n3,c\n" * (rows // 3) + "4,Late\n4,a\n")
    said = folder.train("--label y --limit_train_batches 2")
    assert "several letter cases" in said
    folder.write("val.csv", "x,y\n1,B\n2,fox\n")
    assert list(predictions(folder)) == ["y=A", "y=b", "y=c", "y=Late"]
    said = folder.run("eval --model run --data val.csv", status=1)
    assert 'line 3: column y: "fox" is a class that training never saw' in said

    folder.write("many.csv", {"x": [1.5] * 1100, "y": list(range(1100))})
    said = folder.train("--label y --task multiclass", "many.csv", "many", status=1)
    assert "more than 1,000 classes" in said
    assert "line 1002" in said
    folder.write("codes.csv", {"x": [1.5, 2.5, 3.5] * 20, "y": [10, 9, -1] * 20})
    folder.train("--label y --task multiclass --epochs 1", "codes.csv", "codes")
    assert list(predictions(folder, run="codes")) == ["y=-1", "y=9", "y=10"]


def test_an_empty_label_masks_only_its_own_task(folder):
    table, val = visits(4000, labels=["clicked", "price"]), visits(1000, 1, ["clicked", "price"])
    for data in (table, val):
        data["price"] = [price if row % 4 == 0 else None for row, price in enumerate(data["price"])]
    folder.write("train.csv", table)
    folder.write("val.csv", val)
    said = folder.train("--label clicked,price --val_data val.csv")
    assert 'the label "price" is missing in 3,000 of the 4,000 training rows' in said
    figures = evaluation(folder)["labels"]
    assert (figures["clicked"]["samples"], figures["price"]["samples"]) == (1000, 250)
    assert figures["price"]["r2"] > 0.7
    assert predictions(folder)["price"].mean() == pytest.approx(np.mean(val["price"][::4]), abs=15)


def test_a_label_of_weight_zero_changes_nothing(folder):
    table = visits(600, labels=["clicked", "price"])
    folder.write("train.csv", table)
    folder.write("other.csv", table | {"price": table["price"][::-1]})
    for data in ("train", "other"):
        folder.train("--label clicked,price --label_weights 1,0", f"{data}.csv", data)
    assert (
        folder.scores("train.csv", "train").tolist() == folder.scores("train.csv", "other").tolist()
    )
    assert "has 3 values" in folder.train("--label clicked,price --label_weights 1,2,3", status=2)


def test_a_conversion_follows_its_click(folder):
    table = visits(6000, labels=["clicked", "orders"])
    table["orders"] = [
        min(n, 1) if c else None for n, c in zip(table["orders"], table["clicked"], strict=True)
    ]
    folder.write("train.csv", table)
    folder.train("--label clicked,orders --multi_task esmm")
    got = predictions(folder, "train.csv")
    assert (got["orders"] <= got["clicked"]).all()
    assert got["orders"].mean() == pytest.approx(table["orders"].count(1) / 6000, rel=0.1)
    folder.run("export run --output m.onnx", device="")
    inputs = {name: np.array(table[name]) for name in ("user_id", "x")}
    inputs["shop"] = np.array(table["shop"], object)
    (exported,) = onnxruntime.InferenceSession(folder.path / "m.onnx").run(["orders"], inputs)
    np.testing.assert_allclose(exported, got["orders"], rtol=1e-4, equal_nan=False)
    said = folder.train("--label clicked,x --multi_task esmm", run="other", status=2)
    assert "needs two binary labels first" in said


@pytest.mark.parametrize("task", ["regression", "huber", "poisson", "tweedie"])
def test_outliers_and_heavy_tails_do_not_derail_it(folder, task):
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    y = np.exp(x + rng.normal(size=10_000) - 0.5)
    y[[5, 7000, 9500]] = 1e15
    folder.write("train.csv", {"x": x[:9000].tolist(), "y": y[:9000].tolist()})
    folder.write("val.csv", {"x": x[9000:].tolist(), "y": y[9000:].tolist()})
    said = folder.train(f"--label y --task {task} --val_data val.csv")
    assert "far from its other values" in said
    got, truth = predictions(folder)["y"], np.exp(x[9000:])
    assert np.corrcoef(got, truth)[0, 1] > 0.8
    # Huber's loss is for a typical value, which is less than the mean.
    assert got.mean() == pytest.approx(truth.mean(), rel=0.5 if task == "huber" else 0.2)


def reciprocal_rank(gains, scores):
    """The mean over all orders of tied rows."""
    orders = [o for o in permutations(range(len(gains))) if (np.diff(scores[list(o)]) <= 0).all()]
    return np.mean([1 / (1 + gains[list(o)].argmax()) for o in orders]) if gains.any() else 0


@pytest.mark.parametrize("label", ["clicked", "orders"])
def test_ranking_within_groups(folder, label):
    table = visits(400, labels=[label])
    table |= {"x": np.round(table["x"]).tolist(), "page": [row // 5 for row in range(400)]}
    folder.write("train.csv", table)
    said = folder.train(f"--label {label} --features x --group_column page --epochs 2")
    assert "NDCG@10" in said
    gains, scores = (
        np.reshape(table[label], (-1, 5)),
        predictions(folder, "train.csv")[label].reshape(-1, 5),
    )
    figures = evaluation(folder, "train.csv", "--ranking_cutoff 3")
    assert figures["ndcg@3"] == close(metrics.ndcg_score(gains, scores, k=3))
    assert figures["mrr"] == close(np.mean(list(map(reciprocal_rank, gains, scores))))


@pytest.mark.parametrize("label", ["kind", "price", "orders"])
def test_warnings_and_worth(folder, label):
    table = visits(4000, labels=[label])
    options = f"--label {label} --task {TASKS[label]}"
    folder.write("train.csv", table)
    assert "Warning" not in folder.train(options)
    worth = folder.json("run/summary.json")["feature_worth"]
    assert min(worth["x"], worth["user_id"]) > 0.05 > 3 * abs(worth["shop"])

    # A feature is a 32-bit float, which cannot tell the prices apart.
    after = [value - 1e9 for value in table[label]] if label == "price" else table[label]
    folder.write("leak.csv", table | {"after": after})
    said = folder.train(f"{options} --epochs 1", "leak.csv", "leak")
    assert f'"after" alone predicts "{label}"' in said

    other = visits(2000, 1, [label])
    other[label] = ["dog" if label == "kind" else 3 * value + 1 for value in other[label]]
    folder.write("val.csv", other)
    said = folder.train(f"{options} --val_data val.csv --epochs 1", run="moved")
    assert "differs sharply between the splits" in said


@pytest.mark.parametrize("form", ["${:,.2f}", "{:.0f}%", "{:.0f} €", "dash"])
def test_formatted_numbers_are_no_classes(folder, form):
    amounts = np.random.default_rng(0).integers(20, size=300) * 100
    words = [(int(y) if y > 500 else "-") if form == "dash" else form.format(y) for y in amounts]
    folder.write("train.csv", {"x": [1, 2, 3] * 100, "y": words})
    assert "is not a plain number" in folder.train("--label y", status=1)
    assert "(multiclass" in folder.train("--label y --task multiclass --epochs 1")


def test_ranges_are_classes(folder):
    ranges = [f"{i % 10}0-{i % 10}9" for i in range(300)]
    folder.write("train.csv", {"x": [1, 2, 3] * 100, "y": ranges})
    said = folder.train("--label y --group_column x --epochs 1")
    assert "with 10 classes" in said
    assert "--group_column changes nothing" in said


def test_na_is_a_class_of_a_typed_file(folder):
    regions = ["NA", "EU", "APAC", "LATAM", None] * 100
    table = pa.table({"shop_id": list(range(5)) * 100, "y": regions})
    pq.write_table(table, folder.path / "typed")
    assert "is missing in 100 of" in folder.train("--label y --val_fraction 0", "typed")
    assert predictions(folder, "typed")["y=NA"][0] > 0.8


def test_a_label_in_another_unit_or_with_one_value_is_named(folder):
    table = visits(500, labels=["stay"])
    folder.write("train.csv", table)
    folder.train("--label stay --epochs 1")
    update = "--init_from run --epochs 1"
    assert "unit has changed" not in folder.train(update, run="same")
    folder.write("cents.csv", table | {"stay": [100 * value for value in table["stay"]]})
    assert "unit has changed" in folder.train(update, "cents.csv", "cents")
    folder.write("flat.csv", table | {"stay": [0] * 500})
    said = folder.train("--label stay --task poisson --epochs 5", "flat.csv", "flat")
    assert "one value only" in said
    assert "diverging" not in said
