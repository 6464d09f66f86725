"""Regressor, and a Classifier with many classes."""

import pickle

import hotrow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, r2_score

QUIET = {"verbose": False, "threads": 1, "precision": "fp32", "feature_worth": False, "epochs": 3}
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=3000), "shop": RNG.choice(list("abc"), 3000)})
SIGNAL = X["x"].to_numpy() + (X["shop"] == "a").to_numpy() + 0.3 * RNG.normal(size=3000)
PLACES = np.digitize(SIGNAL, [-0.3, 0.8])


def reopened(model, tmp_path):
    model.save(tmp_path / "model")
    return [hotrow.load(tmp_path / "model", verbose=False), pickle.loads(pickle.dumps(model))]


@pytest.mark.parametrize("classes", [["low", "Mid", "HIGH"], [10, 2, -1], ["007", "7", "x"]])
def test_many_classes_keep_their_spelling_and_are_sorted(classes, tmp_path):
    y = np.array(classes)[PLACES]
    model = hotrow.Classifier(**QUIET).fit(X, y)
    assert model.classes_.tolist() == sorted(classes)
    shares = model.predict_proba(X)
    assert model.evaluate(X, y)["logloss"] == pytest.approx(log_loss(y, shares), rel=1e-5)
    assert (model.classes_[shares.argmax(1)] == model.predict(X)).all()
    assert model.score(X, y) == accuracy_score(y, model.predict(X)) > 0.75
    for other in reopened(model, tmp_path):
        assert isinstance(other, hotrow.Classifier)
        assert (other.predict(X) == model.predict(X)).all()


def test_several_labels_with_many_classes_give_a_list(tmp_path):
    y = pd.DataFrame(
        {"size": np.array(["s", "m", "l"])[PLACES], "sold": np.where(SIGNAL > 0, "no", "yes")}
    )
    for model in reopened(hotrow.Classifier(**QUIET).fit(X, y), tmp_path):
        assert [list(classes) for classes in model.classes_] == [["l", "m", "s"], ["no", "yes"]]
        assert [shares.shape[1] for shares in model.predict_proba(X)] == [3, 2]
        assert model.score(X, y) == (model.predict(X) == y.to_numpy()).all(1).mean() > 0.7


def test_a_stray_value_is_no_third_class():
    y = (SIGNAL > 0) * 1
    y[7] = 2
    with pytest.raises(hotrow.DataError, match="position 7"):
        hotrow.Classifier(**QUIET).fit(X, y)
    assert len(hotrow.Classifier(**QUIET, task="multiclass").fit(X, y).classes_) == 3


@pytest.mark.parametrize(
    ("task", "y"),
    [(None, SIGNAL), (None, (SIGNAL > 0) * 5), ("poisson", RNG.poisson(3 * np.exp(SIGNAL)))],
)
def test_regressor(task, y, tmp_path):
    model = hotrow.Regressor(**QUIET, task=task).fit(X, y)
    predicted = model.predict(X)
    assert model.score(X, y) == pytest.approx(r2_score(y, predicted))
    assert model.evaluate(X, y)["r2"] == pytest.approx(r2_score(y, predicted), abs=1e-5)
    assert model.score(X, y) > 0.5
    for other in reopened(model, tmp_path):
        assert isinstance(other, hotrow.Regressor)
        assert (other.predict(X) == predicted).all()


def test_a_mix_of_tasks_needs_a_regressor():
    y, tasks = pd.DataFrame({"sold": SIGNAL > 0, "price": SIGNAL}), ["binary", "huber"]
    assert hotrow.Regressor(**QUIET, task=tasks).fit(X, y).predict(X).shape == (3000, 2)
    with pytest.raises(hotrow.OptionError, match="use a Regressor"):
        hotrow.Classifier(**QUIET, task=tasks).fit(X, y)
    with pytest.raises(hotrow.DataError, match="Use a Regressor"):
        hotrow.Classifier(**QUIET).fit(X, SIGNAL)


def test_several_labels_keep_their_types_and_missing_ones_are_not_scored():
    kinds = np.array(["low", "mid", "high"], object)[np.digitize(SIGNAL, [-0.5, 0.5])]
    y = pd.DataFrame({"click": (SIGNAL > 0) * 1, "kind": kinds})
    assert set(hotrow.Classifier(**QUIET).fit(X, y).predict(X)[:, 0]) == {0, 1}
    known = np.arange(len(kinds)) % 3 > 0
    model = hotrow.Classifier(**QUIET).fit(X, kinds)
    wanted = np.mean((model.predict(X) == kinds)[known])
    assert model.score(X, np.where(known, kinds, None)) == pytest.approx(wanted)
