import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import as_text, auc, clicks, rows_of

VAL = clicks(1000, seed=1)
FEATURES = {name: values for name, values in VAL.items() if name != "clicked"}
KEYS = [
    "007",
    "-12",
    "-1,234.50",
    "+1.5e3",
    "260.0",
    "NA",
    'a "b", c',
    "two\nlines",
    " padded, ",
    "-",
    "é",
]
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", '=HYPERLINK("x","y")']


@pytest.fixture
def predict(folder, trained):
    return lambda options, **how: folder.run(f"predict --model {trained.path}/run {options}", **how)


def test_eval_repeats_the_validation(trained):
    said = trained.run("eval --model run --data val.csv --output eval.json")
    summary = trained.json("run/summary.json")
    assert "Number of val samples: 1000" in said
    for name, figure in trained.json("eval.json").items():
        assert figure == pytest.approx(summary[f"val_{name}"], abs=1e-5)


def test_columns_match_by_name_and_labels_are_not_needed(folder, trained, predict):
    table = {name.upper(): values for name, values in reversed(FEATURES.items())}
    predict("--data /dev/stdin --output out.csv", stdin=gzip.compress(as_text(table).encode()))
    assert [float(row["clicked"]) for row in folder.rows("out.csv")] == trained.scores(
        "val.csv"
    ).tolist()


def test_rows_keep_their_order_across_blocks_and_long_lists(folder, trained, predict):
    chosen = [row * 7 % 1000 for row in range(30_000)]
    table = rows_of(VAL, chosen)
    # A mean is the same over repeats, and these are more than one batch has room for.
    table["tags"][:100] = [tags * 1000 for tags in table["tags"][:100]]
    folder.write("new.csv", table)
    predict("--data new.csv --output out.csv --threads 3")
    scores = [float(row["clicked"]) for row in folder.rows("out.csv")]
    assert scores == pytest.approx(trained.scores("val.csv")[chosen], abs=1e-4)


def test_keys_are_unchanged_but_for_formulas(folder, predict):
    keys = KEYS + FORMULAS
    folder.write("new.csv", rows_of(VAL, range(len(keys))) | {"=key": keys})
    said = predict("--data new.csv --output out.csv --keys =key,clicked")
    rows = folder.rows("out.csv")
    assert list(rows[0]) == ["'=key", "clicked", "clicked_probability"]
    assert [row["'=key"] for row in rows] == KEYS + [f"'{formula}" for formula in FORMULAS]
    assert "would run 6 of the cells" in said
    predict("--data new.csv --output raw.csv --keys =key --escape_formulas=false")
    assert [row["=key"] for row in folder.rows("raw.csv")] == keys
    predict("--data new.csv --output out.parquet --keys =key")
    assert pq.read_table(folder.path / "out.parquet")["=key"].to_pylist() == keys


def test_parquet_keys_keep_their_types(folder, trained, predict):
    pq.write_table(pa.table(FEATURES), folder.path / "new.parquet", row_group_size=300)
    predict("--data new.parquet --output out.parquet --keys seen,user_id,tags")
    out = pq.read_table(folder.path / "out.parquet").to_pydict()
    assert out.pop("clicked") == pytest.approx(trained.scores("val.csv"), abs=1e-6)
    assert out == {name: VAL[name] for name in ("seen", "user_id", "tags")}
    predict("--data new.parquet --output out.csv --keys user_id")
    assert [int(row["user_id"]) for row in folder.rows("out.csv")] == VAL["user_id"]


def test_a_bad_row_stops_it_or_keeps_its_place(folder, trained, predict):
    lines = as_text(FEATURES).splitlines(keepends=True)
    folder.write(
        "new.csv",
        "".join([lines[0], "cut\n", lines[1], "bad,1,,free,0,,,\n", ",,,,,,,\n", lines[2]]),
    )
    assert "new.csv: line 2" in predict("--data new.csv --output out.csv", status=1)
    assert [path.name for path in folder.path.iterdir()] == ["new.csv"]
    said = predict("--data new.csv --output out.csv --keys request --skip_bad_rows")
    assert "skipped 2 bad rows" in said
    assert "scored as all missing" in said
    rows = folder.rows("out.csv")
    assert [row["request"] for row in rows] == ["", "r1-0", "bad", "", "r1-1"]
    assert [bool(row["clicked"]) for row in rows] == [False, True, False, True, True]
    assert [float(rows[i]["clicked"]) for i in (1, 4)] == pytest.approx(
        trained.scores("val.csv")[:2], abs=1e-6
    )


def test_nothing_is_overwritten_unasked(folder, predict):
    folder.write("new.csv", VAL)
    folder.write("out.csv", "mine")
    assert "--overwrite" in predict("--data new.csv --output out.csv", status=2)
    assert "both --data and --output" in predict(
        "--data new.csv --output new.csv --overwrite", status=2
    )
    assert (folder.path / "out.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "options", ["", "--num_embeddings 50 --epochs 1", "--label label --epochs 1"]
)
def test_criteo_text_is_scored_too(folder, options):
    folder.run("generate train.tsv --rows 2000 --seed 1", device="")
    folder.run("generate val.tsv --rows 1500 --seed 2", device="")
    folder.train(f"--val_data val.tsv {options}", data="train.tsv")
    lines = (folder.path / "val.tsv").read_text().splitlines(keepends=True)
    scores = folder.scores("val.tsv", label="label")
    want = folder.json("run/summary.json")["val_auroc"]
    assert auc([int(line[0]) for line in lines], scores) == pytest.approx(want, abs=1e-4)
    folder.write("unlabelled.tsv", "".join(line[2:] for line in lines))
    assert folder.scores("unlabelled.tsv", label="label").tolist() == scores.tolist()


def test_prepared_criteo_data_is_scored_too(folder):
    folder.run("generate day_0 --rows 15000", device="")
    folder.run("prepare --input_files day_0 --output_dir data --layout split_binary", device="")
    folder.run(
        "train --binary_path data --num_embeddings 50 --embedding_dim 4 "
        "--limit_train_batches 2 --output_dir run"
    )
    labels = np.fromfile(folder.path / "data/validation/label.bin", "<f4")
    want = folder.json("run/summary.json")["val_auroc"]
    assert auc(labels, folder.scores("data/validation", label="label")) == pytest.approx(
        want, abs=1e-4
    )
