"""Each form of a table gives the same model, or an error that says what is wrong with it."""

import hotrow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hotrow._data import table_of
from shoppers import QUICK, shoppers

X, Y = shoppers(3000)
FORMS = {
    "pandas": pd.DataFrame,
    "pandas with an index": lambda x: pd.DataFrame(
        x, index=pd.Index(np.arange(3000) % 7, name="day")
    ),
    "pandas categories": lambda x: pd.DataFrame(x).astype(
        {"city": "category", "user_id": "category"}
    ),
    "pandas objects": lambda x: pd.DataFrame(x).astype(object),
    "pandas nullable": lambda x: pd.DataFrame(x).convert_dtypes(),
    "polars": pl.DataFrame,
    "polars categories": lambda x: pl.DataFrame(x).with_columns(
        pl.col("city").cast(pl.Categorical)
    ),
    "polars categories in chunks": lambda x: pl.concat(
        [part.cast({"city": pl.Categorical}) for part in pl.DataFrame(x).iter_slices(700)],
        rechunk=False,
    ),
    "arrow dictionaries that differ": lambda x: {
        **x,
        "city": pa.chunked_array(
            [pa.array(part).dictionary_encode() for part in np.split(x["city"], 1000)]
        ),
    },
    "polars series": lambda x: {name: pl.Series(values) for name, values in x.items()},
    "arrow in chunks": lambda x: pa.Table.from_batches(pa.table(x).to_batches(max_chunksize=7)),
    "arrow stream": lambda x: pa.table(x).to_reader(),
    "lists": lambda x: {name: values.tolist() for name, values in x.items()},
    "strided": lambda x: {name: values.repeat(2)[::2] for name, values in x.items()},
}


@pytest.fixture(scope="module")
def scores():
    return hotrow.Classifier(**QUICK).fit(X, Y).predict_proba(X)


@pytest.mark.parametrize("form", FORMS)
def test_forms(form, scores):
    model = hotrow.Classifier(**QUICK).fit(FORMS[form](X), Y)
    assert np.array_equal(model.predict_proba(FORMS[form](X)), scores)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_label_in_the_frame_is_no_feature(frame, scores):
    data = frame({**X, "bought": Y})
    for model in (
        hotrow.Classifier(**QUICK, label="bought").fit(data),
        hotrow.Classifier(**QUICK).fit(data, data["bought"]),
    ):
        assert np.array_equal(model.predict_proba(X), scores)


def test_lists_times_and_missing_values():
    tags = np.stack([X["user_id"], X["user_id"] // 2], axis=1)
    when = np.datetime64("2024-01-01T00", "s") + (3600 * X["user_id"]).astype("timedelta64[s]")
    price = np.ma.masked_greater(X["price"], 1)
    model = hotrow.Classifier(**QUICK).fit({"tags": tags, "when": when, "price": price}, Y)
    other = pl.DataFrame(
        {"tags": tags.tolist(), "when": when.astype("datetime64[us]"), "price": price.tolist()}
    )
    expected = model.predict_proba({"tags": tags, "when": when, "price": price.filled(np.nan)})
    assert np.array_equal(model.predict_proba(other), expected)
    assert model.evaluate(other, Y)["auroc"] > 0.75


@pytest.mark.parametrize(
    "column",
    [
        list,
        tuple,
        pd.Series,
        pd.Categorical,
        lambda values: np.array(values, object),
        lambda values: pl.Series(values, dtype=pl.Object),
    ],
)
def test_numbers_among_words_are_read_as_their_text(column):
    mixed = np.array([7, "a", 2**70, None, np.nan, "b"], object)[X["user_id"] % 6].tolist()
    text = np.array(["7", "a", str(2**70), None, None, "b"])[X["user_id"] % 6].tolist()
    model = hotrow.Classifier(**QUICK).fit({"code": column(mixed)}, Y)
    expected = hotrow.Classifier(**QUICK).fit({"code": text}, Y)
    assert model.vocabulary("code").keys() == {7, "a", str(2**70), "b"}
    assert np.array_equal(
        model.predict_proba({"code": column(mixed)}), expected.predict_proba({"code": text})
    )


WORDS, IDS = ["NA", None, "b"], [2**60 + 1, None, 5]


@pytest.mark.parametrize(
    ("values", "expected", "is_category"),
    [
        (pd.Series(WORDS), WORDS, False),
        (pd.Series(["NA", np.nan, "b"], dtype=object), WORDS, False),
        (pd.Series(["NA", pd.NaT, 1]), ["NA", None, "1"], False),
        (pd.Series(WORDS, dtype="category"), WORDS, True),
        (pd.Categorical(IDS), IDS, True),
        (pd.CategoricalIndex(WORDS), WORDS, True),
        (pd.array(IDS, "Int64"), IDS, False),
        (pd.Series(IDS, dtype="int64[pyarrow]"), IDS, False),
        (pd.arrays.SparseArray([1.5, np.nan]), [1.5, None], False),
        (pd.cut([1, 9], [0, 2]), ["(0, 2]", None], True),
        (np.ma.masked_equal([1, 2], 2), [1, None], False),
        ([[1, "a"], None], [["1", "a"], None], False),
        (pl.Series(WORDS), WORDS, False),
        (pl.Series(WORDS, dtype=pl.Categorical), WORDS, True),
        (pl.Series(WORDS, dtype=pl.Enum(["b", "NA"])), WORDS, True),
        (pl.Series([2**70, None], dtype=pl.Int128), [str(2**70), None], False),
    ],
)
def test_the_engine_gets_declared_types_and_real_nulls(values, expected, is_category):
    frame = pl.DataFrame if isinstance(values, pl.Series) else pd.DataFrame
    for data in [{"a": values}] + [frame({"a": values})] * (not np.ma.isMaskedArray(values)):
        column = table_of(data, "X")["a"]
        assert column.to_pylist() == expected
        assert pa.types.is_dictionary(column.type) == is_category


@pytest.mark.parametrize(
    "rows", [[[1.5, "a"], [np.nan, "b"]], np.ma.masked_equal([[1.5, 0], [9, 0]], 9)]
)
def test_rows_keep_their_nulls(rows):
    assert table_of(rows, "X")["x0"].to_pylist() == [1.5, None]


def test_a_matrix():
    matrix = np.stack([X["price"], X["user_id"] % 2], axis=1)
    model = hotrow.Classifier(**QUICK).fit(matrix, list(Y))
    assert model.evaluate(matrix, Y)["auroc"] > 0.75
    assert model.predict_proba(matrix[:0]).shape == (0, 2)
    with pytest.raises(ValueError, match="has 3 features"):
        model.predict(np.zeros((1, 3)))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[1:], "y has 2,999 rows, and X has 3,000"),
        ({**X, "city": X["city"][1:]}, Y, "X: column 'price' has 3,000 rows"),
        ({**X, "mixed": np.array([1, {}] * 1500, object)}, Y, "X: column 'mixed' cannot be read"),
        ({**X, "nested": [{"a": 1}] * 3000}, Y, 'X: column "nested" has the type'),
        (X, np.where(np.arange(3000) == 17, 2, Y), "X: position 17"),
        (X, None, "Say which to predict with `label`"),
        (None, None, "There is no data"),
        (X["price"], Y, "X is a ndarray of 1 dimensions"),
        ("absent.csv", None, "no file has or matches this name"),
        ("absent.csv", Y, "y can only be given with data in memory"),
    ],
)
def test_bad_data(x, y, message):
    with pytest.raises(hotrow.Error, match=message) as caught:
        hotrow.Classifier(**QUICK).fit(x, y)
    assert isinstance(caught.value, ValueError)


def test_categories_of_intervals_and_periods(tmp_path):
    months = pd.Series(pd.period_range("2020-01", periods=50, freq="M")[X["user_id"]])
    frame = pd.DataFrame({"band": pd.cut(X["price"], 5), "month": months.astype("category")})
    model = hotrow.Classifier(**QUICK, cache_dir=tmp_path / "new").fit(
        frame, Y, eval_set=[frame, Y]
    )
    assert set(frame["band"].astype(str)) >= model.vocabulary("band").keys()
    assert model.summary_["val_auroc"] > 0.75


def test_a_feature_named_label_is_not_dropped_in_silence():
    with pytest.warns(hotrow.RunWarning, match="column 'label' is not y"):
        hotrow.Classifier(**QUICK).fit({**X, "label": X["city"]}, Y)


def test_one_validation_set():
    with pytest.raises(hotrow.DataError, match="eval_set is not one set"):
        hotrow.Classifier(**QUICK).fit(X, Y, eval_set=[(X, Y), (X, Y)])
