"""Folders as data tools write them give what one flat file of the same rows gives."""

import gzip
import json
import shutil

import deltalake
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from tables import Folder, coin

SITES = ["shop", "a/b c=d", "São 100%", "x+y", None, "NA"]


def visits(rows=600, first=0):
    """Only `site` and `day` matter to `y`."""
    rng = np.random.default_rng(first)
    site, day = rng.integers(6, size=rows), rng.integers(1, 4, size=rows)
    return pa.table(
        {
            "row": np.arange(first, first + rows),
            "x": rng.integers(100, size=rows) / 4,
            "site": [SITES[i] for i in site],
            "day": day,
            "y": coin(rng, 3.0 * (site % 2) + day - 3),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("flat"))
    pq.write_table(visits(3000), made.path / "flat.parquet")
    made.train("--label y --ignore row --epochs 2", "flat.parquet")
    return made.path / "run"


def scored(folder, model, data):
    """Each row's keys and score, and what `predict` said."""
    said = folder.run(
        f"predict --model {model} --data {data} --keys site,row,day --output out.csv --overwrite"
    )
    rows = sorted((int(r["row"]), r["site"], r["day"], r["y"]) for r in folder.rows("out.csv"))
    return [row[:3] for row in rows], [float(row[3]) for row in rows], said


def assert_reads(folder, model, data, table):
    pq.write_table(table, folder.path / "flat.parquet")
    want_keys, want, _ = scored(folder, model, "flat.parquet")
    keys, scores, said = scored(folder, model, data)
    assert keys == want_keys
    # A row's place in its batch changes only rounding.
    assert np.all(np.abs(np.subtract(scores, want)) < 1e-5)
    return said


def refusal(folder, model, data):
    return folder.run(f"predict --model {model} --data {data} --output no.csv", status=1)


def by_arrow(table, path, form="parquet", keys=("site", "day")):
    ds.write_dataset(table, path, format=form, partitioning=list(keys), partitioning_flavor="hive")


def by_duckdb(table, path, options):
    with duckdb.connect() as database:
        database.register("visits", table)
        database.execute(f"COPY visits TO '{path}' ({options}, PARTITION_BY (site, day))")


WRITERS = {
    "pandas": lambda table, path: table.to_pandas().to_parquet(
        path, partition_cols=["site", "day"]
    ),
    "pyarrow csv": lambda table, path: by_arrow(table, path, "csv"),
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(
        path, partition_by=["site", "day"]
    ),
    "duckdb": lambda table, path: by_duckdb(table, path, "FORMAT parquet"),
    "duckdb csv": lambda table, path: by_duckdb(table, path, "FORMAT csv, COMPRESSION gzip"),
    "deltalake": lambda table, path: deltalake.write_deltalake(
        path, table, partition_by=["site", "day"]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_partitions_are_columns(folder, model, writer):
    WRITERS[writer](visits(), folder.path / "table")
    assert_reads(folder, model, "table", visits())


def as_a_shell_expands(folder, pattern):
    paths = sorted(folder.path.glob(pattern))
    return " ".join(str(path.relative_to(folder.path)) for path in paths)


def test_every_way_to_name_a_table_finds_each_row_once(folder, model):
    by_arrow(visits(), folder.path / "table")
    (folder.path / "table/_SUCCESS").touch()
    (folder.path / "table/latest").symlink_to(".")
    shutil.copytree(folder.path / "table/site=shop", folder.path / "table/_temporary/0/site=shop")
    for data in ("table/", "table/**", "table/**/*.parquet", "table/**.parquet", "t*/s*/**/p*"):
        assert_reads(folder, model, data, visits())
    (folder.path / "table/latest").unlink()
    for pattern in ("table/*", "table/*/*", "table/**/*", "table/**/*.parquet"):
        for data in (pattern, as_a_shell_expands(folder, pattern)):
            assert "table/" not in assert_reads(folder, model, data, visits())


@pytest.mark.parametrize("keys", [("site", "day"), ("y", "site")])
def test_training_and_evaluation_use_partitions(folder, keys):
    by_arrow(visits(3000), folder.path / "split=train", keys=keys)
    by_arrow(visits(600, 5000), folder.path / "split=val", "csv", keys)
    pq.write_table(visits(600, 5000), folder.path / "val.parquet")
    said = folder.train("--label y --ignore row --val_data split=val", "split=train")
    assert 'column "split" is left out' in said
    used = folder.json("run/model/manifest.json")["columns"]["used"]
    assert '["NA"]' in json.dumps(used)
    assert folder.roles().keys() == {"x", "site", "day", "y"}
    folder.run("eval --model run --data val.parquet --output flat.json")
    folder.run("eval --model run --data split=val --output parts.json")
    flat, parts = (folder.json(f"{name}.json")["auroc"] for name in ("flat", "parts"))
    assert flat > 0.8
    assert parts == pytest.approx(flat, abs=1e-3)


def test_ranks_train_on_partitions_alone(folder):
    by_arrow(visits(2000), folder.path / "table")
    folder.train("--label y --ignore row,x --nproc_per_node 2", "table")
    assert folder.json("run/summary.json")["val_auroc"] > 0.8


def test_a_folder_far_above_some_files_is_no_column(folder):
    for name, first in (("lr=0.1/out/a.parquet", 0), ("other/b.parquet", 600)):
        (folder.path / name).parent.mkdir(parents=True)
        pq.write_table(visits(600, first), folder.path / name)
    folder.train("--label y --epochs 1", "lr=0.1/out/a.parquet other/b.parquet")
    assert "lr" not in folder.roles()


def test_only_bookkeeping_is_left_out_unsaid(folder, model):
    (folder.path / "parts/old").mkdir(parents=True)
    pq.write_table(visits(), folder.path / "parts/_first.parquet")
    unsaid = ["_SUCCESS", "_manifest.json", ".part-0.crc", "._first.parquet", "_temporary/part-0"]
    named = ["README.md", "_DONE", "_backup/a.csv", ".hidden.csv"]
    for name in unsaid + named:
        folder.write(f"parts/{name}", "junk\0")
    pq.write_table(visits(50, 600), folder.path / "parts/old/part.parquet")
    said = assert_reads(folder, model, "parts", visits())
    assert [name for name in unsaid if name.split("/")[0] in said] == []
    assert all(f"parts/{name.split('/')[0]}" in said for name in [*named, "old"])
    assert_reads(folder, model, "parts/**", pa.concat_tables([visits(), visits(50, 600)]))


def test_empty_parts_do_not_stop_a_run(folder, model):
    folder.write("parts/part-0.csv", "")
    folder.write("parts/part-1.csv.gz", gzip.compress(b""))
    pd.DataFrame().to_csv(folder.path / "parts/part-2.csv")
    pd.DataFrame().to_parquet(folder.path / "parts/part-3.parquet")
    visits().slice(0, 0).to_pandas().to_csv(folder.path / "parts/part-4.csv", index=False)
    visits().to_pandas().to_csv(folder.path / "parts/part-5.csv", index=False)
    assert "no rows: parts/part-0.csv" in assert_reads(folder, model, "parts", visits())
    assert "of the 600 rows" in folder.train("--label y --epochs 1", "parts")


def test_a_cut_off_part_is_not_taken_for_an_empty_one(folder, model):
    folder.write("parts/part-0.parquet", "PAR1")
    pq.write_table(visits(), folder.path / "parts/part-1.parquet")
    assert "part-0.parquet: cannot be read" in refusal(folder, model, "parts")


def changed_delta_table(path, partition_by):
    """With files that were overwritten, deleted from and compacted."""
    deltalake.write_deltalake(path, visits(200, 9000), partition_by=partition_by)
    deltalake.write_deltalake(path, visits(), mode="overwrite")
    deltalake.write_deltalake(path, visits(100, 600), mode="append")
    table = deltalake.DeltaTable(path)
    table.delete("x < 5")
    table.optimize.compact()
    return table


def rows_in(delta_table):
    return pl.read_delta(delta_table.table_uri).to_arrow()


@pytest.mark.parametrize("partition_by", [None, ["site"]])
def test_a_delta_table_is_read_as_of_its_latest_version(folder, model, partition_by):
    table = changed_delta_table(folder.path / "table", partition_by)
    (folder.path / "link").symlink_to("table")
    names = ["table", "link", "table/*", "table/**/*.parquet", "table/**"]
    for data in (*names, as_a_shell_expands(folder, "table/*")):
        said = assert_reads(folder, model, data, rows_in(table))
        assert f"version {table.version()} of the Delta table" in said

    table.create_checkpoint()
    for commit in (folder.path / "table/_delta_log").glob("*.json"):
        if int(commit.stem) < table.version():
            commit.unlink()
    table.delete("x > 20")
    assert_reads(folder, model, "table", rows_in(table))


def test_a_column_that_a_delta_table_gained_is_null_in_older_files(folder, model):
    path = folder.path / "table"
    deltalake.write_deltalake(path, visits().drop_columns("site"))
    deltalake.write_deltalake(path, visits(100, 600), mode="append", schema_mode="merge")
    assert_reads(folder, model, "table", rows_in(deltalake.DeltaTable(path)))


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"add": {"path": "a", "deletionVector": {"storageType": "u"}}}, "deletion vectors"),
        ({"add": {"path": "s3://bucket/a.parquet"}}, "outside its folder"),
        ({"add": {"path": 5}}, "damaged"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "column mapping"),
        ({"protocol": {"minReaderVersion": 3, "readerFeatures": ["catalogManaged"]}}, "catalog"),
        ({"protocol": {"minReaderVersion": 4}}, "newer"),
    ],
)
def test_a_delta_table_that_needs_more_is_refused(folder, model, action, cause):
    deltalake.write_deltalake(folder.path / "table", visits())
    folder.write(f"table/_delta_log/{1:020}.json", json.dumps(action))
    said = refusal(folder, model, "table/*.parquet")
    assert all(words in said for words in ("Delta table", cause, "scan_delta"))


def test_a_delta_table_that_lacks_a_part_is_refused(folder, model):
    table = changed_delta_table(folder.path / "table", None)
    (folder.path / "table" / table.file_uris()[0].rpartition("/")[2]).unlink()
    assert "but is not there" in refusal(folder, model, "table")
    (folder.path / f"table/_delta_log/{1:020}.json").unlink()
    assert "lacks the commit of version 1" in refusal(folder, model, "table")


@pytest.mark.parametrize(
    ("sign", "name"), [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/a.commit", "Hudi")]
)
def test_other_versioned_tables_are_refused_by_name(folder, model, sign, name):
    by_arrow(visits(), folder.path / "table/data")
    folder.write(f"table/{sign}", "{}")
    one_file = as_a_shell_expands(folder, "table/data/*/*/*").split()[0]
    (folder.path / "link.parquet").symlink_to(one_file)
    for data in ("table", "table/data", "table/**/*.parquet", one_file, "link.parquet"):
        said = refusal(folder, model, data)
        assert f"{name} table" in said
        assert "Export it" in said


def test_a_stream_is_read_as_far_as_spark_has_committed(folder, model):
    def batch(name, first):
        path = folder.path / "table"
        table = visits(100, first)
        pq.write_to_dataset(table, path, ["day"], basename_template=f"{name}-{{i}}.parquet")
        places = [f"file:///moved/day={day}/{name}-0.parquet" for day in (1, 2, 3)]
        return table, [json.dumps({"path": place, "action": "add"}) for place in places]

    (first, first_lines), (second, second_lines) = batch("a", 0), batch("b", 100)
    batch("failed", 200)
    folder.write("table/_spark_metadata/9.compact", "\n".join(["v1", *first_lines]))
    folder.write("table/_spark_metadata/10", "\n".join(["v1", *second_lines]))
    for data in ("table", "table/*/*.parquet"):
        assert "3 of them" in assert_reads(folder, model, data, pa.concat_tables([first, second]))
