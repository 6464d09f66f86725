"""A value means the same whichever program wrote it, and in whichever type."""

import random
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import Folder
from typed_table import typed_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLE = typed_table()
QUICK = "--label clicked --epochs 1 --min_count 1 --feature_worth=false"
LISTS = ["tags", "basket"]
ROLES = {
    **dict.fromkeys(["user_id", "shop_id", "word", "device", "member"], "category"),
    **dict.fromkeys(["count", "price", "amount", "opens", "waited"], "number"),
    **dict.fromkeys(["day", "until"], "time"),
    **dict.fromkeys(LISTS, "list"),
    "clicked": "label",
}


def replaced(table, **columns):
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, values)
    return table


def with_text_uuids(table):
    return replaced(table, device=pa.array([v and str(v) for v in table["device"].to_pylist()]))


def from_duckdb(options):
    def write(table, path):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.register("given", with_text_uuids(table))
            query = "SELECT * REPLACE (device::UUID AS device) FROM given"
            database.execute(f"COPY ({query}) TO '{path}' ({options})")

    return write


def from_polars_as_csv(table, path):
    """Its CSV can hold neither lists nor durations."""
    pl.from_arrow(with_text_uuids(table)).with_columns(
        pl.col(LISTS).cast(pl.List(pl.String)).list.join("|"), pl.col("waited").dt.total_seconds()
    ).write_csv(path)


def of_objects(table):
    return pd.DataFrame(table.to_pydict())


WRITERS = {
    "pandas CSV, with Python's lists": lambda t, p: of_objects(t).to_csv(p, index=False),
    "pandas TSV, with NumPy's lists": lambda t, p: (
        with_text_uuids(t).to_pandas().to_csv(p, index=False, sep="\t")
    ),
    "pandas Parquet": lambda t, p: of_objects(with_text_uuids(t)).to_parquet(p),
    "Polars CSV": from_polars_as_csv,
    "Polars Parquet": lambda t, p: pl.from_arrow(with_text_uuids(t)).write_parquet(p),
    "DuckDB CSV": from_duckdb("FORMAT csv"),
    "DuckDB Parquet": from_duckdb("FORMAT parquet"),
    "INT96": lambda t, p: pq.write_table(t, p, use_deprecated_int96_timestamps=True),
    "no stored schema": lambda t, p: pq.write_table(
        replaced(
            t,
            waited=pa.array(
                [None if v is None else v.total_seconds() for v in t["waited"].to_pylist()]
            ),
        ),
        p,
        store_schema=False,
    ),
}

INTEGERS = [pa.int64(), pa.float64(), pa.decimal128(38, 18), pa.decimal256(60, 2), pa.string()]
STRINGS = [pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())]
ARROW_TYPES = {
    "user_id": INTEGERS,
    "shop_id": [pa.int16(), pa.uint64(), pa.float32(), pa.decimal64(16, 10), pa.string()],
    "count": [pa.int8(), pa.float16(), pa.float32(), *INTEGERS],
    "price": [pa.string(), pa.large_string()],
    "amount": [pa.decimal256(40, 20), pa.string()],
    "word": STRINGS,
    "member": [pa.int8(), pa.float64(), pa.string()],
    "day": [pa.date64(), pa.timestamp("s"), pa.timestamp("ns", "UTC"), pa.string()],
    "until": [pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("us"), pa.string()],
    "opens": [pa.time32("ms"), pa.time64("ns"), pa.string()],
    "waited": [pa.duration("s"), pa.duration("ns")],
    "tags": [pa.large_list(kind) for kind in STRINGS],
    "basket": [pa.list_(kind) for kind in INTEGERS],
    "clicked": [pa.bool_(), pa.float32(), pa.decimal128(38, 9), pa.string()],
}


def trained_on(path, table, options=""):
    folder = Folder(path)
    pq.write_table(table, path / "clean")
    folder.train(f"{QUICK} {options}", data="clean")
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = trained_on(tmp_path_factory.mktemp("typed"), TABLE)
    assert folder.roles() == ROLES
    return folder


def test_every_column_moves_the_score(model):
    """Otherwise equal scores would prove nothing."""
    clean = model.scores("clean")
    for name in ROLES.keys() - {"clicked"}:
        pq.write_table(replaced(TABLE, **{name: TABLE[name][::-1]}), model.path / "other")
        assert np.mean(model.scores("other") != clean) > 0.4, name


@pytest.mark.parametrize("writer", WRITERS)
def test_what_programs_write_scores_and_trains_alike(model, writer):
    table = typed_table(seed=1)
    pq.write_table(table, model.path / "plain")
    WRITERS[writer](table, model.path / "written")
    assert model.scores("written").tolist() == model.scores("plain").tolist()

    WRITERS[writer](TABLE, model.path / "written")
    model.train(f"{QUICK} --overwrite", data="written", run="again")
    assert model.roles("again") == ROLES
    assert model.scores("plain", run="again").tolist() == model.scores("plain").tolist()


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_what_spark_wrote_scores_and_trains_alike(tmp_path, form):
    folder = trained_on(tmp_path, TABLE.drop_columns(["opens", "waited"]))
    written = FIXTURES / f"spark/table.{form}"
    assert folder.scores(written).tolist() == folder.scores("clean").tolist()
    folder.train(QUICK, data=written, run="again")
    assert folder.scores("clean", run="again").tolist() == folder.scores("clean").tolist()


@pytest.mark.parametrize("seed", range(12))
def test_any_arrow_type_scores_alike(model, seed):
    table = typed_table(seed)
    pq.write_table(table, model.path / "plain")
    types = {name: random.Random(f"{seed}{name}").choice(ARROW_TYPES[name]) for name in ARROW_TYPES}
    cast = {name: table[name].cast(kind, safe=False) for name, kind in types.items()}
    pq.write_table(replaced(table, **cast), model.path / "cast", row_group_size=50)
    assert model.scores("cast").tolist() == model.scores("plain").tolist(), types
    losses = [model.run(f"eval --model run --data {f}").splitlines()[1:] for f in ("plain", "cast")]
    assert losses[0] == losses[1]


def test_a_uuid_is_a_key_with_its_dashes(model):
    from_duckdb("FORMAT parquet")(TABLE, model.path / "written")
    model.run("predict --model run --data written --keys device --output keys.csv")
    expected = [str(value or "") for value in TABLE["device"].to_pylist()]
    assert [row["device"] for row in model.rows("keys.csv")] == expected


def test_the_end_of_time_stays_there(model):
    until = next(
        c for c in model.json("run/model/manifest.json")["columns"]["used"] if c["name"] == "until"
    )
    assert until["most"] == datetime(9999, 12, 31, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical([3, 1, 2, 9] * 50),
        pd.Categorical([0.5, 1.5, 2.5, 9.0] * 50),
        pd.Categorical(["a|b", "a", "b", "c"] * 50),
        ["3", "1", "2", "9"] * 50,
    ],
)
def test_a_declared_category_is_one(folder, values):
    pd.DataFrame({"brand": values, "clicked": [0, 1] * 100}).to_parquet(folder.path / "data")
    folder.train(QUICK, data="data")
    assert folder.roles()["brand"] == "category"


def test_na_is_a_value_where_a_type_or_an_option_says_so(folder):
    frame = pd.DataFrame(
        {"region": ["NA", None, "EU", "NA"] * 50, "x": ["1.5", "NA"] * 100, "clicked": [1, 0] * 100}
    )
    frame.to_parquet(folder.path / "typed")
    frame.to_csv(folder.path / "text", index=False)
    folder.write("new", "region,x\nNA,1\n,1\n\\N,1\n")
    for data, options, are_apart in [
        ("typed", "", True),
        ("typed", "--missing_values NA", False),
        ("text", "--default_missing_values=false", True),
        ("text", "", False),
    ]:
        said = folder.train(f"{QUICK} --overwrite {options}", data=data)
        assert ('"region" has empty cells and NA' in said) == (data == "text" and not options)
        assert folder.roles()["x"] == "number"
        assert folder.scores("typed").tolist() == folder.scores("text").tolist()
        word, empty, other = folder.scores("new")
        assert (word != empty) == are_apart
        assert (other == empty) == ("false" not in options)


def test_a_missing_number_is_missing_in_any_spelling(folder):
    folder.write("train.csv", "x,user_id,clicked\n" + "1,1,0\n2,2,1\n-999,-999,1\n" * 50)
    folder.train(f"{QUICK} --missing_values=-999")
    folder.write("new", "x,user_id\n,NA\n-999.0,-999.00\n-999,-999\n")
    assert len(set(folder.scores("new"))) == 1


def test_a_decimal_zero_is_a_label_and_an_id(folder):
    zeros = pa.array([Decimal(0), Decimal(1)] * 50, pa.decimal128(38, 9))
    pq.write_table(pa.table({"item_id": zeros, "clicked": zeros}), folder.path / "data")
    folder.train(QUICK, data="data")
    assert folder.roles() == {"item_id": "category", "clicked": "label"}


@pytest.mark.parametrize(
    ("model", "data"),
    [("v2/first_rules", "table.parquet"), ("v2/first_rules", "table.tsv"), ("v4", "table.csv")],
)
def test_a_saved_model_keeps_its_rules_and_its_scores(folder, model, data):
    released = FIXTURES / "models" / model
    expected = np.loadtxt(released / f"{data}.scores", skiprows=1)
    scores = folder.scores(released / data, run=released / "model")
    np.testing.assert_allclose(scores, expected, rtol=1e-5, equal_nan=False)
