"""hotrow.Recommender on frames, against the command."""

import pickle

import hotrow
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from event_logs import NEXT_ITEM, impressions, item_table, walks
from tables import Folder

KEYS = {"user_column": "user", "item_column": "item", "time_column": "at"}
DEVICE = {"device": "cpu", "precision": "fp32", "threads": 1}


@pytest.fixture(scope="module")
def log():
    return pd.DataFrame(walks(300))


@pytest.fixture(scope="module")
def fitted(log):
    return hotrow.Recommender(**KEYS, **DEVICE, embedding_dim=16, epochs=8).fit(log)


def test_it_recommends_what_the_command_does(fitted, log, tmp_path):
    folder = Folder(tmp_path)
    folder.write("train.csv", log.to_dict("list"))
    folder.train(f"{NEXT_ITEM} --epochs 8")
    folder.run("recommend --model run --data train.csv --top 3 --output top.parquet")

    pd.testing.assert_frame_equal(
        fitted.recommend(log, top=3), pd.read_parquet(tmp_path / "top.parquet")
    )


def test_users_and_items_may_be_plain_ids(fitted, log):
    top = fitted.recommend(users=["u1", "nobody"], top=2, allowed_items=["i100", "i101", "i102"])

    assert top.user.tolist() == ["u1", "u1", "nobody", "nobody"]
    assert top.source.tolist() == ["history", "history", "popular", "popular"]
    assert set(top["item"]) <= {"i100", "i101", "i102"}
    assert {"i9", "i11"} & set(fitted.similar_items("i10", top=5).similar_item)
    with pytest.raises(hotrow.OptionError, match="either"):
        fitted.recommend(log, users=["u1"])


@pytest.mark.parametrize("kind", [pl.DataFrame, pa.table])
def test_the_result_is_a_frame_of_the_given_kind(fitted, kind):
    events = kind(walks(2, seed=1, first_user=900))
    top = fitted.recommend(events, top=4)

    assert type(top) is type(events)
    assert len(top) == 8


@pytest.mark.parametrize("kind", [int, str])
def test_ids_of_digits_keep_their_type(log, kind):
    events = log.assign(user=log.user.str[1:].astype(kind), item=log["item"].str[1:].astype(kind))
    top = hotrow.Recommender(**KEYS, **DEVICE, embedding_dim=4, epochs=1).fit(events).recommend()

    assert set(top.user) == set(events.user)
    assert set(top["item"]) <= set(events["item"])


def test_it_is_the_same_after_saving_and_pickling(fitted, tmp_path):
    fitted.save(tmp_path / "model")

    for copy in (hotrow.load(tmp_path / "model", **DEVICE), pickle.loads(pickle.dumps(fitted))):
        assert isinstance(copy, hotrow.Recommender)
        pd.testing.assert_frame_equal(copy.recommend(), fitted.recommend())


def test_a_classifier_with_side_tables_reranks(fitted):
    ranker = hotrow.Classifier(
        label="clicked", **KEYS, **DEVICE, history=6, item_data=pd.DataFrame(item_table()), epochs=1
    )
    ranker.fit(pd.DataFrame(impressions(100)))

    top = fitted.recommend(users=["u1", "u2"], top=5, ranker=ranker, candidates=50)

    assert top.score.to_numpy() == pytest.approx(
        ranker.predict_proba(top[["user", "item"]])[:, 1], rel=1e-4
    )
