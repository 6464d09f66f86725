"""A model is the same after save and load, a pickle or an export, whichever release made it."""

import json
import pickle
from pathlib import Path

import hotrow
import numpy as np
import pandas as pd
import pytest
from shoppers import QUICK, command, shoppers

X, Y = shoppers(2000)
FRAME = pd.DataFrame(X)
RELEASED = Path(__file__).parents[1] / "fixtures/models/pickled"


@pytest.fixture(params=["saved", "saved twice", "pickled", "run"])
def fit_and_reopen(request, tmp_path):
    def run(x, y, **options):
        model = hotrow.Classifier(**{**QUICK, **options}, output_dir=tmp_path / "run").fit(x, y)
        if request.param == "pickled":
            return model, pickle.loads(pickle.dumps(model))
        if request.param == "run":
            return model, hotrow.load(tmp_path / "run")
        model.save(tmp_path / "saved")
        if request.param == "saved twice":
            hotrow.load(tmp_path / "saved").save(tmp_path / "saved", overwrite=True)
        return model, hotrow.load(tmp_path / "saved")

    return run


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (("No click", "click"), {}),
        (("HIVER", "ÉTÉ"), {"positive_label": "HIVER"}),
        ((False, True), {}),
        ((1.0, 2.0), {}),
        (("10", "9"), {}),
    ],
)
def test_classes_keep_their_spelling_type_and_order(fit_and_reopen, classes, options):
    y = np.array(classes)[Y]
    model, twin = fit_and_reopen(X, y, **options)
    assert twin.classes_.tolist() == list(classes)
    assert twin.classes_.dtype == y.dtype
    assert np.array_equal(twin.predict_proba(X), model.predict_proba(X))
    assert np.mean((twin.predict_proba(X)[:, 1] > 0.5) == Y) > 0.65
    odds = np.exp(twin.decision_function(X))
    np.testing.assert_allclose(odds / (1 + odds), twin.predict_proba(X)[:, 1], atol=1e-12)
    assert twin.score(X, y) == np.mean(twin.predict(X) == y) > 0.65


def test_columns_and_results_are_kept(fit_and_reopen):
    frame = FRAME.assign(unused=1)[["user_id", "unused", "price", "city"]]
    model, twin = fit_and_reopen(frame, Y, ignore="unused", feature_worth=True)
    assert (twin.feature_names_in_.tolist(), twin.n_features_in_) == (list(frame), 4)
    for rows in (frame.to_numpy(), frame.to_numpy().tolist()):
        assert np.array_equal(twin.predict_proba(rows), model.predict_proba(frame))
    assert (twin.summary_, twin.history_) == (model.summary_, model.history_)
    assert np.array_equal(twin.feature_importances_, model.feature_importances_)
    with pytest.raises(hotrow.DataError, match="expecting 4 features"):
        twin.predict(FRAME.to_numpy())


def test_a_run_of_the_command_has_its_results_and_columns(tmp_path):
    FRAME.assign(label=Y).to_csv(tmp_path / "a.csv", index=False)
    run = tmp_path / "run"
    hotrow.Classifier(**QUICK, output_dir=run).fit(FRAME[["price"]], np.array(["a", "b"])[Y])
    command("train", "--train_data", tmp_path / "a.csv", "--output_dir", run, "--overwrite")
    summary = json.loads((run / "summary.json").read_text())
    for path in (run, run / "model", run / "model/manifest.json"):
        model = hotrow.load(path)
        assert (model.summary_, model.classes_.tolist()) == (summary, [0, 1])
        assert summary["val_auroc"] in [record["auroc"] for record in model.history_]
    assert np.array_equal(model.predict_proba(FRAME.to_numpy()), model.predict_proba(FRAME))

    (run / "summary.json").write_text(json.dumps({**summary, "steps": summary["steps"] + 1}))
    assert not hasattr(hotrow.load(run), "summary_")


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 2}', '{"version": 1}'])
def test_a_damaged_record_is_named(tmp_path, text):
    hotrow.Classifier(**QUICK).fit(X, Y).save(tmp_path)
    (tmp_path / "estimator.json").write_text(text)
    with pytest.raises(hotrow.DataError, match=r"estimator\.json cannot be read"):
        hotrow.load(tmp_path)


def test_a_pickle_of_the_first_release():
    model = pickle.loads((RELEASED / "classifier.pickle").read_bytes())
    rows = pd.read_csv(RELEASED / "scored.csv")
    expected = rows[["No click", "click"]].to_numpy()
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert each.classes_.tolist() == ["No click", "click"]
        assert each.summary_["steps"] > 0 and each.history_
        for data in (rows[list(X)], rows[list(X)].to_numpy()):
            # Another CPU adds in another order.
            np.testing.assert_allclose(each.predict_proba(data), expected, atol=1e-6)
    assert model.feature_importances_.argmax() == list(X).index("price")
    assert model.fit(X, np.array(["No click", "click"])[Y]).summary_["steps"] > 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.onnx", {}),
        ("m.onnx", {"onnx_inputs": "rows", "external_data": True}),
        ("m.safetensors", {}),
    ],
)
def test_export_writes_what_the_command_does(tmp_path, name, options):
    model = hotrow.Classifier(**QUICK).fit(X, Y)
    model.save(tmp_path / "model")
    flags = [f"--{option}={value}" for option, value in options.items()]
    command("export", tmp_path / "model", "--output", tmp_path / "theirs" / name, *flags)
    model.export(tmp_path / "ours" / name, **options)
    with pytest.raises(hotrow.OptionError, match="add `overwrite`"):
        model.export(tmp_path / "ours" / name)
    model.export(tmp_path / "ours" / name, overwrite=True, **options)
    ours, theirs = (
        {file.name: file.read_bytes() for file in (tmp_path / side).iterdir()}
        for side in ("ours", "theirs")
    )
    assert name in ours and ours == theirs
