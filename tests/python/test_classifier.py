"""The estimator's results, against the command and against scikit-learn."""

import copy
import json
import pickle
import shutil

import hotrow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file
from shoppers import QUICK, command, shoppers
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, Y = shoppers()
NEW, NEW_Y = shoppers(1000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return hotrow.Classifier(**QUICK).fit(X, Y)


def test_metrics_are_scikit_learns(fitted):
    scores = fitted.predict_proba(NEW)
    weights = np.arange(1000) % 3
    result = fitted.evaluate(NEW, NEW_Y, sample_weight=weights)
    assert scores.sum(axis=1) == pytest.approx(np.ones(1000))
    assert result["auroc"] > 0.8
    assert result["auroc"] == pytest.approx(metrics.roc_auc_score(NEW_Y, scores[:, 1]))
    assert result["logloss"] == pytest.approx(metrics.log_loss(NEW_Y, scores))
    weighted = metrics.roc_auc_score(NEW_Y, scores[:, 1], sample_weight=weights)
    assert result["weighted_auroc"] == pytest.approx(weighted)
    assert fitted.score(NEW, NEW_Y) == metrics.accuracy_score(NEW_Y, scores[:, 1] > 0.5)


def test_the_command_and_the_estimator_make_and_score_the_same_model(fitted, tmp_path):
    pq.write_table(pa.table({**X, "label": Y}), tmp_path / "train.parquet")
    pd.DataFrame(NEW).to_csv(tmp_path / "new.csv", index=False)
    flags = [f"--{name}={value}" for name, value in QUICK.items() if name != "verbose"]
    command(
        "train",
        "--train_data",
        tmp_path / "train.parquet",
        "--output_dir",
        tmp_path / "run",
        *flags,
    )
    fitted.save(tmp_path / "saved")
    command(
        "predict",
        "--model",
        tmp_path / "saved",
        "--data",
        tmp_path / "new.csv",
        "--output",
        tmp_path / "s.parquet",
    )

    scores = fitted.predict_proba(NEW)[:, 1]
    loaded = hotrow.load(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    assert np.array_equal(loaded.predict_proba(tmp_path / "new.csv")[:, 1], scores)
    assert np.array_equal(pq.read_table(tmp_path / "s.parquet").column(0), scores)


def test_criteo_files_train_and_score_but_take_no_frame(tmp_path):
    command("generate", tmp_path / "clicks.tsv", "--rows", 2000)
    model = hotrow.Classifier(**QUICK, num_embeddings=100, embedding_dim=4).fit(
        tmp_path / "clicks.tsv"
    )
    assert model.predict_proba([tmp_path / "clicks.tsv"] * 2).shape == (4000, 2)
    assert model.tables_["cat_3"].shape == (100, 4)
    with pytest.raises(hotrow.DataError, match="X: this model reads Criteo's rows"):
        model.predict(NEW)
    with pytest.raises(hotrow.OptionError, match="modulo 100"):
        model.vocabulary("cat_3")


def test_tables_are_the_saved_rows(fitted, tmp_path):
    fitted.save(tmp_path)
    saved = load_file(tmp_path / "tables-00000.safetensors")
    name = "sparse_arch.embedding_bag_collection.embedding_bags.t_city.weight"
    assert list(fitted.tables_) == ["city", "price", "user_id"]
    assert np.array_equal(fitted.tables_["city"][saved[name + ".row_ids"]], saved[name + ".rows"])
    assert fitted.vocabulary("user_id").keys() == set(range(50))

    command("export", tmp_path, "--output", tmp_path / "out.safetensors")
    rows = pd.read_csv(next(tmp_path.glob("*.csv"))).query("feature == 'city' and kind == 'text'")
    assert fitted.vocabulary("city") == dict(zip(rows["value"], rows["row"], strict=True))


def test_saving_replaces_only_a_model_and_only_when_asked(fitted, tmp_path):
    fitted.save(f"{tmp_path}/model/")
    with pytest.raises(hotrow.OptionError, match="add `overwrite`"):
        fitted.save(tmp_path / "model")
    fitted.save(tmp_path / "model", overwrite=True)
    with pytest.raises(hotrow.OptionError, match="not a hotrow model or holds other files too"):
        fitted.save(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_score_alike(fitted, duplicate):
    twin = duplicate(fitted)
    assert np.array_equal(twin.predict_proba(NEW), fitted.predict_proba(NEW))
    assert twin.get_params() == fitted.get_params()


@pytest.mark.parametrize(
    "classes", [("No", "Yes"), (-1, 1), (1, 2), (False, True), (0.0, 1.0), ("0", "1")]
)
def test_any_two_classes(fitted, classes):
    y = np.array(classes)[Y]
    model = hotrow.Classifier(**QUICK).fit(X, y)
    assert model.classes_.tolist() == list(classes)
    assert model.classes_.dtype.kind == y.dtype.kind
    assert np.array_equal(model.predict(NEW), np.array(classes)[fitted.predict(NEW)])


def test_several_labels():
    y = pd.DataFrame({"bought": Y, "odd": X["user_id"] % 2})
    model = hotrow.Classifier(**QUICK).fit(X, y)
    assert model.predict_proba(NEW).shape == (1000, 2)
    assert np.array_equal(model.predict(NEW)[:, 1], NEW["user_id"] % 2)
    assert model.evaluate(X, y[["odd", "bought"]])["labels"]["odd"]["auroc"] == 1


def test_weights_move_the_predictions(fitted):
    model = hotrow.Classifier(**QUICK).fit(X, Y, sample_weight=1 + 9 * Y)
    assert model.predict_proba(NEW)[:, 1].mean() > fitted.predict_proba(NEW)[:, 1].mean() + 0.15
    assert list(model.tables_) == list(fitted.tables_)


def test_a_grid_search_over_a_pipeline():
    columns = make_column_transformer((StandardScaler(), ["price"]), remainder="passthrough")
    pipeline = make_pipeline(columns.set_output(transform="pandas"), hotrow.Classifier(**QUICK))
    grid = {"classifier__learning_rate": np.array([1e-9, 0.1])}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, n_jobs=2).fit(pd.DataFrame(X), Y)
    assert search.best_params_ == {"classifier__learning_rate": 0.1}
    assert search.best_score_ > 0.75


def test_conventions(fitted):
    fresh = clone(fitted)
    assert is_classifier(fresh)
    assert repr(hotrow.Classifier(epochs=3)) == "Classifier(epochs=3)"
    assert fitted.feature_names_in_.tolist() == list(X)
    for kind in (hotrow.NotFittedError, NotFittedError):
        with pytest.raises(kind):
            fresh.predict(NEW)
    assert np.array_equal(fitted.predict(pd.DataFrame(NEW).to_numpy()), fitted.predict(NEW))


def test_options_are_the_commands():
    flags = {word[2:] for word in command("train", "--help").split() if word.startswith("--")}
    flags = {flag for flag in flags if flag.replace("_", "").isalnum()}
    only_command = {
        "help",
        "train_data",
        "val_data",
        "save_model",
        "nproc_per_node",
        "dist_timeout",
    }
    assert hotrow.options().keys() == flags - only_command


def test_keywords_win_over_a_configuration_file(tmp_path):
    (tmp_path / "a.toml").write_text(
        "embedding_dim = 4\nepochs = 9\nover_arch_layer_sizes = [4, 1]\n"
    )
    options = {
        "over_arch_layer_sizes": (6, 1),
        "ignore": ["price", "city"],
        "output_dir": tmp_path / "run",
    }
    model = hotrow.Classifier(**QUICK, **options, config=tmp_path / "a.toml").fit(
        X, Y, eval_set=(NEW, NEW_Y)
    )
    assert {name: rows.shape[1] for name, rows in model.tables_.items()} == {"user_id": 4}
    assert [record["epoch"] for record in model.history_] == [1, 2]
    assert model.summary_ == json.loads((tmp_path / "run/summary.json").read_text())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 1}, "Did you mean `epochs`"),
        ({"batch_size": 0}, '`batch_size` has "0". Use a whole number'),
        ({"nproc_per_node": 2}, "only for the command"),
        ({"checkpoint_every": 5}, "keep checkpoints in `output_dir`"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        hotrow.Classifier(**QUICK, **options).fit(X, Y)


def test_the_option_fit_leaves_the_method():
    model = clone(hotrow.Classifier(**QUICK, fit="spill", memory_budget="1GiB"))
    assert model.get_params()["fit"] == "spill"
    assert model.fit(X, Y).evaluate(NEW, NEW_Y)["auroc"] > 0.8


@pytest.mark.parametrize("positive", ["Click", "Skip"])
def test_either_class_may_be_the_positive_one(positive, tmp_path):
    words = np.array(["Skip", "Click"])
    model = hotrow.Classifier(**QUICK, positive_label=positive).fit(X, words[Y])
    assert model.classes_.tolist() == ["Click", "Skip"]
    assert metrics.get_scorer("roc_auc")(model, pd.DataFrame(NEW), words[NEW_Y]) > 0.8
    accuracy = metrics.accuracy_score(words[NEW_Y], model.predict(NEW))
    model.save(tmp_path)
    assert hotrow.load(tmp_path).score(NEW, words[NEW_Y]) == accuracy > 0.7


def test_several_labels_in_words_are_scored():
    y = {"odd": np.array(["No", "Yes"])[X["user_id"] % 2], "high": 1 + (X["user_id"] > 20)}
    assert hotrow.Classifier(**QUICK).fit(X, y).score(X, y) == 1
