"""A few rows take a way of their own, which must give what an Arrow table of them does."""

import hotrow
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hotrow._few_rows import predict_few
from tables import clicks

TABLE = clicks(2000) | {
    "size": np.float32([1.1, 2.2] * 1000),
    "country": ["NA", "NO", None, "SE"] * 500,
    "place": np.random.default_rng(0).random((2000, 3)).tolist(),
}
FORMS = {
    "lists": lambda table: table,
    "rows": lambda table: pa.table(table).to_pylist(),
    "pandas": pd.DataFrame,
    "nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "categories": lambda table: pd.DataFrame(table).astype(
        {"city": "category", "user_id": "category"}
    ),
    "naive times": lambda table: pd.DataFrame(table).assign(
        seen=lambda f: f["seen"].dt.tz_localize(None)
    ),
}


@pytest.fixture(scope="module")
def model():
    return hotrow.Classifier(label="clicked", epochs=1, verbose=False, device="cpu").fit(TABLE)


def first(rows, without=()):
    return {name: values[:rows] for name, values in TABLE.items() if name not in without}


@pytest.mark.parametrize("rows", [1, 40, 1500])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_takes_the_quick_way_to_the_same_scores(model, form, rows):
    data = FORMS[form](first(rows))
    wanted = model.predict_proba(pa.table(first(rows)))
    np.testing.assert_allclose(model.predict_proba(data), wanted, atol=1e-6, equal_nan=False)
    assert predict_few(hotrow._data.by_columns(data), {}, model._fitted[0]) is not None


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_context_holds_for_every_row(model, form):
    context = {name: TABLE[name][7] for name in ("user_id", "tags", "seen", "country", "place")}
    whole = first(50) | {name: [value] * 50 for name, value in context.items()}
    got = model.predict_proba(form(first(50, context)), context=context)
    assert (model.predict_proba(form(first(50, context)), context=pd.Series(context)) == got).all()
    np.testing.assert_allclose(
        got, model.predict_proba(pa.table(whole)), atol=1e-6, equal_nan=False
    )
    with pytest.raises(hotrow.DataError, match="in both"):
        model.predict(form(first(50)), context=context)


def test_a_fraction_as_a_category_keeps_its_type():
    frame = pd.DataFrame({"size": TABLE["size"], "clicked": [0, 1] * 1000})
    model = hotrow.Classifier(label="clicked", sparse="size", epochs=1, verbose=False).fit(frame)
    assert model.predict(frame[:2]).tolist() == [0, 1]


def test_faults_are_named_as_for_a_frame(model):
    with pytest.raises(hotrow.DataError, match='position 1: column price: "cheap"'):
        model.predict_proba(first(2) | {"price": [1, "cheap"]})
    with pytest.raises(hotrow.DataError, match='needs the column "price"'):
        model.predict_proba(first(2, ["price"]))


def test_a_saved_estimator_can_be_updated(model, tmp_path, capsys):
    model.save(tmp_path / "model")
    hotrow.Classifier(init_from=tmp_path / "model", epochs=1).fit(TABLE | clicks(2000, seed=5))
    said = capsys.readouterr().out
    assert "Updating the model" in said
    assert "estimates" not in said
