"""The estimator among scikit-learn's tools. `make test-wheel` runs this with version 1.3 too."""

import os

import hotrow
import numpy as np
import pandas as pd
import pytest
from shoppers import QUICK, shoppers
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

X, Y = shoppers(2000)
FRAME = pd.DataFrame(X)
NUMBERS = np.stack([X["price"], X["user_id"] % 2], axis=1)

# docs/guides/python.md has the same list.
FAILS = {
    "check_sample_weight_equivalence_on_dense_data": "Repeating a row changes batches and splits.",
    # Its name before scikit-learn 1.6.
    "check_sample_weights_invariance(kind=zeros)": "So does removing one.",
    "check_methods_subset_invariance": "It allows 1e-7, which is less than fp32's rounding.",
}


@pytest.mark.filterwarnings("ignore::hotrow.RunWarning")
@parametrize_with_checks(
    [
        kind(verbose=False, threads=1, precision="fp32", feature_worth=False)
        for kind in (hotrow.Classifier, hotrow.Regressor)
    ]
)
def test_check_estimator(estimator, check, request):
    if reason := FAILS.get(request.node.callspec.id.rpartition("-")[2]):
        request.applymarker(
            pytest.mark.xfail(reason=reason, strict="subset" not in request.node.name)
        )
    check(estimator)


def test_a_row_scores_alike_alone_and_among_others():
    model = hotrow.Classifier(**QUICK).fit(NUMBERS, Y)
    alone = [model.decision_function(row[None])[0] for row in NUMBERS[:20]]
    assert alone == pytest.approx(model.decision_function(NUMBERS[:20]), abs=1e-5)


def test_it_is_a_classifier_whose_folds_are_stratified():
    model, order = hotrow.Classifier(**QUICK), np.argsort(Y, kind="stable")
    assert is_classifier(model)
    words = np.array(["No", "Yes"])[Y[order]]
    assert cross_val_score(model, FRAME.iloc[order], words, cv=2, scoring="roc_auc").min() > 0.75


@pytest.mark.parametrize("count", [2, 3])
def test_several_labels_have_the_mean_of_their_aucs(count):
    y = np.stack([Y, X["price"] > 0, X["city"] == "Lima"][:count], axis=1)
    model, folds = hotrow.Classifier(**QUICK), KFold(2)
    scores = cross_val_predict(model, FRAME, y, cv=folds, method="predict_proba")
    expected = [
        np.mean([roc_auc_score(y[rows, i], scores[rows, i]) for i in range(count)])
        for _, rows in folds.split(y)
    ]
    assert cross_val_score(model, FRAME, y, cv=folds, scoring="roc_auc") == pytest.approx(expected)


@pytest.mark.parametrize(
    "around",
    [lambda m: BaggingClassifier(m, 2, random_state=0), lambda m: CalibratedClassifierCV(m, cv=2)],
)
def test_inside_other_estimators(around):
    model = around(hotrow.Classifier(**QUICK)).fit(NUMBERS, Y)
    assert roc_auc_score(Y, model.predict_proba(NUMBERS)[:, 1]) > 0.75


def test_importances_follow_the_columns():
    noise = np.random.default_rng(1).normal(size=2000)
    frame = pd.DataFrame({"noise": noise, "city": X["city"], "price": X["price"]})
    model = hotrow.Classifier(**{**QUICK, "feature_worth": True}, ignore="city").fit(frame, Y)
    of_noise, of_city, of_price = model.feature_importances_
    assert of_city == 0 <= of_noise < 0.2
    assert of_noise + of_price == pytest.approx(1)
    assert SelectFromModel(model, prefit=True).get_support().tolist() == [False, False, True]
    with pytest.raises(AttributeError, match="feature_worth=True"):
        _ = model.set_params(feature_worth=False).fit(frame, Y).feature_importances_


def test_random_state_is_the_seed():
    def scores(**options):
        return hotrow.Classifier(**QUICK, **options).fit(X, Y).predict_proba(X).tobytes()

    assert scores(random_state=np.int64(7)) == scores(seed=7) != scores(random_state=8)
    drawn = [scores(random_state=np.random.RandomState(seed)) for seed in (1, 1, 2)]
    assert drawn[0] == drawn[1] != drawn[2]
    with pytest.warns(hotrow.RunWarning, match="`seed` changes nothing"):
        assert scores(random_state=7, seed=8) == scores(seed=7)
    with pytest.raises(hotrow.OptionError, match=r"`random_state` is 0\.5"):
        scores(random_state=0.5)


def test_n_jobs_is_the_number_of_threads():
    def hardware(**options):
        return hotrow.Classifier(**QUICK, **options).fit(X, Y).summary_["hardware"]

    assert hardware(n_jobs=3) == hardware(threads=3) != hardware(threads=1)
    assert hardware(n_jobs=-1) == hardware()
    assert hardware(n_jobs=-2) == hardware(threads=max(len(os.sched_getaffinity(0)) - 1, 1))
