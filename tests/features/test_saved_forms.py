"""A file as people save it gives the clean file's model, or a message that names the cause."""

import csv
import gzip
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file
from tables import Folder, as_text, cell_text, clicks, rows_of

TABLE = clicks(300)
CLEAN = as_text(TABLE)
LINES = CLEAN.splitlines(keepends=True)
QUICK = "--label clicked --epochs 1"


def spelled(kind, spell, **dialect):
    return as_text(TABLE, lambda v: spell(v) if type(v) is kind else cell_text(v), **dialect)


def parquet(table=TABLE, types=None, **options):
    arrow = pa.table(table)
    for name, kind in (types or {}).items():
        arrow = arrow.set_column(arrow.schema.names.index(name), name, arrow[name].cast(kind))
    sink = pa.BufferOutputStream()
    pq.write_table(arrow, sink, **options)
    return sink.getvalue().to_pybytes()


def with_cell(row, column, value):
    return as_text(TABLE | {column: [*TABLE[column][:row], value, *TABLE[column][row + 1 :]]})


SAME = {
    "tabs": as_text(TABLE, delimiter="\t"),
    "bars": as_text(TABLE, delimiter="|"),
    "decimal commas": spelled(float, lambda v: str(v).replace(".", ","), delimiter=";"),
    "thousands between semicolons": spelled(int, lambda v: f"{v:,}", delimiter=";"),
    "German numbers": as_text(
        TABLE,
        lambda v: (
            f"{v:,}".translate(str.maketrans(".,", ",."))
            if type(v) in (int, float)
            else cell_text(v)
        ),
        delimiter=";",
    ),
    "thousands": spelled(int, lambda v: f"{v:,}"),
    "byte order mark and CRLF": "\ufeff" + as_text(TABLE, lineterminator="\r\n"),
    "CR": as_text(TABLE, lineterminator="\r"),
    "quotes": as_text(TABLE, quoting=csv.QUOTE_ALL),
    "padding": as_text(TABLE, lambda v: f" {cell_text(v)}  "),
    "padding before quotes": as_text(TABLE, delimiter="\t", quoting=csv.QUOTE_ALL).replace(
        "\t", "\t "
    ),
    "upper-case header": LINES[0].upper() + "".join(LINES[1:]),
    "blank rows": "\n" + "".join(LINES[:9]) + "\n,,,,,,,,\n  \n" + "".join(LINES[9:]) + "\n\n",
    "title": "Clicks, by day\nExported today,,,,,,,,\n\n" + CLEAN,
    "repeated header": "".join([*LINES[:50], LINES[0], *LINES[50:]]),
    "no final newline": CLEAN[:-1],
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "whole numbers with a point": spelled(int, lambda v: f"{v}.0"),
    "NA": spelled(type(None), lambda _: "NA"),
    "null": spelled(type(None), lambda _: "null"),
    "TRUE": spelled(bool, lambda v: str(v).upper()),
    "time zone": spelled(
        datetime, lambda v: v.astimezone(timezone(timedelta(hours=2))).isoformat()
    ),
    "boolean label": as_text(TABLE | {"clicked": [bool(c) for c in TABLE["clicked"]]}),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "Parquet": parquet(),
    "Parquet of other types": parquet(
        TABLE | {"visits": [Decimal(v) for v in TABLE["visits"]]},
        {
            "city": pa.dictionary(pa.int32(), pa.string()),
            "user_id": pa.uint64(),
            "seen": pa.timestamp("ns", "Asia/Tokyo"),
            "tags": pa.large_list(pa.large_string()),
            "clicked": pa.bool_(),
        },
        row_group_size=70,
        compression="brotli",
    ),
}

REFUSED = {
    "empty": ("", "empty"),
    "header alone": (LINES[0], "no row"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "Latin-1": (CLEAN.encode("latin-1"), "is not UTF-8"),
    "workbook": (b"PK\x03\x04\x14\x00\x00\x00", "Save a workbook as CSV"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-200], "cut off"),
    "cut Parquet": (parquet()[:-200], "cut off"),
    "stray word": (with_cell(40, "price", "free"), 'line 42: column price: "free" is not a number'),
    "stray time": (with_cell(7, "seen", "soon"), 'line 9: column seen: "soon" is not a time'),
    "third label": (with_cell(99, "clicked", 2), 'line 101: column clicked: "2" is not a label'),
    "rounded id": (with_cell(3, "user_id", "3.60288E+16"), "line 5: column user_id"),
    "short row": (CLEAN + "a,1\n", "line 302: it has 2 fields, and the header has 9"),
    "open quote": ("".join([*LINES[:9], '"open,1\n', *LINES[9:]]), "line 10: a quote opens"),
    "quote open to the end": (
        CLEAN[:-2] + '"1\n' + LINES[1].replace('"', ""),
        "line 301: a quote opens",
    ),
    "quotes in two rows": (
        CLEAN.replace('"Rome, Italy"', "Rome")
        .replace("r0-8,", '"r0-8,')
        .replace("r0-99,", 'r0-99",'),
        "line 10: a quote opens",
    ),
    "one or a thousand": ("x;clicked\n5;0\n1.234;1\n", 'line 3: "1.234" may have a decimal mark'),
    "a stray label": (with_cell(7, "clicked", 2), "line 9: column clicked"),
    "same name twice": (CLEAN.replace("visits", "price", 1), "columns 4 and 5 are both named"),
    "long line": (
        CLEAN + "x" * 3_000_000,
        "line 302: the line is longer than the limit of 1.0 MiB",
    ),
    "long list": (
        with_cell(5, "tags", ["a"] * 4097),
        "line 7: column tags: the list has 4,097 items",
    ),
    "wide": (",".join(["clicked", *map(str, range(4096))]) + "\n", "the limit is 4,096"),
    "nested lists": (parquet(TABLE | {"deep": [[[1]]] * 300}), 'column "deep" has the type'),
    "vectors": (
        parquet(TABLE | {"vector": [[0.5]] * 299 + [[0.5, 1.5]]}),
        "it has 2 numbers, and the column's other vectors have 1",
    ),
}


def weights(folder):
    """By value, since a header's case goes into the tensors' names."""
    names = ("dense", "tables-00000", "vocabularies")
    files = [load_file(folder.path / f"run/model/{name}.safetensors") for name in names]
    return {name.lower(): tensor.tolist() for file in files for name, tensor in file.items()}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("clean"))
    made.write("train.csv", CLEAN)
    made.train(QUICK)
    return weights(made)


@pytest.mark.parametrize("form", SAME)
def test_gives_the_clean_files_model(folder, clean, form):
    folder.write("data", SAME[form])
    folder.train(QUICK, data="data")
    assert weights(folder) == clean


@pytest.mark.parametrize("form", REFUSED)
def test_names_the_cause(folder, form):
    content, cause = REFUSED[form]
    folder.write("data", content)
    said = folder.train(QUICK, data="data", status=1)
    assert "error: data: " in said
    assert cause in said
    assert not (folder.path / "run/model").exists()


@pytest.mark.parametrize("pattern", ["parts", "parts/part-*"])
def test_parts_in_any_format_and_column_order_are_one_table(folder, clean, pattern):
    folder.write("parts/part-1.csv", rows_of(TABLE, range(100)))
    folder.write(
        "parts/part-2.parquet", parquet(rows_of(dict(reversed(TABLE.items())), range(100, 300)))
    )
    folder.write("parts/part-10.csv", LINES[0])
    folder.write("parts/_SUCCESS", "")
    folder.train(QUICK, data=pattern)
    assert weights(folder) == clean


def test_reads_a_pipe(folder, clean):
    folder.train(QUICK, data="/dev/stdin", stdin=CLEAN.encode())
    assert weights(folder) == clean


def test_skipped_rows_are_counted_and_leave_the_clean_model(folder, clean):
    folder.write(
        "train.csv", "".join([*LINES[:5], "a,1\n", *LINES[5:], "x,1,Oslo,free,0,True,,,1\n"])
    )
    said = folder.train(f"{QUICK} --skip_bad_rows")
    assert "skipped 2 bad rows of the train set. The first: train.csv: line 6:" in said
    assert weights(folder) == clean


@pytest.mark.parametrize("threads", [1, 3])
def test_lines_are_counted_across_blocks_blank_lines_and_quoted_breaks(folder, threads):
    rows = [
        f'"note\r\n{i % 5}",{i % 7}.5,{i % 2}\r\n' + "\r\n" * (i % 3 == 0) for i in range(300_000)
    ]
    text = "note,x,clicked\r\n" + "".join(rows)
    folder.write("train.csv", text + "a,oops,1\r\n" + "b,worse,1\r\n")
    said = folder.train(f"{QUICK} --threads {threads}", status=1)
    assert f'line {text.count(chr(10)) + 1}: column x: "oops"' in said


def test_values_map_alike_whatever_their_parquet_type(folder):
    table = {
        "wait": [timedelta(seconds=s) for s in (1, 90)] * 50,
        "size": [1.1, 1.1, 2.2, 2.2] * 25,
        "clicked": [0, 1, 1, 1] * 25,
    }
    folder.write("one", parquet(table, {"wait": pa.duration("ns"), "size": pa.float32()}))
    folder.write("other", parquet(table, {"wait": pa.duration("s")}))
    folder.train(f"{QUICK} --sparse size", data="one")
    assert len(set(folder.scores("one"))) == 4
    assert folder.scores("one").tolist() == folder.scores("other").tolist()
