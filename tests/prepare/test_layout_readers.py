"""`hotrow train` on layouts that NumPy and pyarrow wrote: each must give the .npy files' run."""

import json
import os
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from criteo_files import (
    BAGS,
    SPLITS,
    TABLES,
    contiguous,
    expanded,
    hotrow,
    joined,
    listed,
    parse_text,
    record_of,
    write_npy,
    write_parquet,
    write_raw,
    write_split_binary,
)

TRAIN = (
    "train --embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 8,1 --epochs 1 "
    "--device cpu --precision fp32 --threads 1 --batch_size 32 --print_progress=false "
    f"--num_embeddings_per_feature {listed(TABLES)} --output_dir run --overwrite"
)
NPY = "--in_memory_binary_criteo_path"
NPZ = "--synthetic_multi_hot_criteo_path"
SIZES = f"--multi_hot_sizes {listed(BAGS)}"


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    directory = tmp_path_factory.mktemp("text")
    hotrow(directory, "generate day_0 --rows 700")
    return contiguous(parse_text(directory / "day_0")).split(499, 101, 100)


@pytest.fixture(scope="module")
def bags(splits):
    return [expanded(split, TABLES, BAGS) for split in splits]


def write_days(directory, splits, sizes=None, **options):
    for day, rows in enumerate([*splits[0].split(200, 299), joined(splits[1:])]):
        write_npy(directory, f"day_{day}", rows, sizes, **options)


def write_raw_splits(directory, splits):
    for name, rows in zip(("train", "val", "test"), splits, strict=True):
        write_raw(directory / f"{name}_data.bin", rows)


def train(directory, options, status=0):
    return hotrow(directory, f"{TRAIN} {options}", status)


def outcome(directory, options):
    """The weights' bytes, and the scores of validation and test."""
    train(directory, options)
    summary = json.loads((directory / "run/summary.json").read_text())
    weights = [path.read_bytes() for path in sorted(directory.glob("run/model/*.safetensors"))]
    assert weights and summary["train_samples"] == 499
    return weights, summary["val_logloss"], summary["test_logloss"]


# Without a budget, which rank gets a table would follow the memory that happens to be free.
RUNS = [
    "--shuffle_training_set=false",
    "--shuffle_training_set --nproc_per_node 3 --memory_budget 64MiB",
]


@pytest.mark.parametrize("run", RUNS)
def test_one_hot_layouts(tmp_path, splits, run):
    write_days(tmp_path / "npy", splits)
    write_raw_splits(tmp_path / "raw", splits)
    for name, rows in zip(SPLITS, splits, strict=True):
        write_split_binary(tmp_path / "split" / name, rows)
        write_parquet(tmp_path / "parquet" / name, rows)
    want = outcome(tmp_path, f"{NPY} npy {run}")
    for source in (
        "--binary_path raw",
        "--binary_path split",
        "--binary_path parquet/train/",
        "--train_data split/train --val_data raw/val_data.bin --test_data split/test/",
    ):
        assert outcome(tmp_path, f"{source} {run}") == want, source


@pytest.mark.parametrize("run", RUNS)
def test_bags_are_expanded_exactly_once(tmp_path, splits, bags, run):
    write_days(tmp_path / "npy", splits)
    write_days(tmp_path / "npz", bags, BAGS)
    write_raw_splits(tmp_path / "one_hot", splits)
    write_raw_splits(tmp_path / "multi_hot", bags)
    # Ranks sum a bag's rows in another order if they expand it themselves.
    want = outcome(tmp_path, f"{NPZ} npz {run}")
    for source in (f"{NPZ} npz {SIZES}", f"--binary_path multi_hot {SIZES}"):
        assert outcome(tmp_path, f"{source} {run}") == want, source
    for source in (f"{NPY} npy", "--binary_path one_hot"):
        got = outcome(tmp_path, f"{source} {SIZES} --exact_multi_hot {run}")
        assert got[1:] == pytest.approx(want[1:], rel=1e-5), source


def test_prepared_directories_need_only_their_path(tmp_path):
    hotrow(tmp_path, "generate train.txt --rows 624")
    for layout, options in (("npz", SIZES), ("raw", SIZES), ("npy", ""), ("nvt", "")):
        hotrow(tmp_path, f"prepare --input_dir . --output_dir {layout} --layout {layout} {options}")
    assert outcome(tmp_path, f"{NPZ} npz") == outcome(tmp_path, "--binary_path raw")
    want = outcome(tmp_path, f"{NPY} npy")
    for path in ("nvt", "nvt/criteo_preproc/train/", "nvt/criteo_binary"):
        assert outcome(tmp_path, f"--binary_path {path}") == want, path

    assert "prepared in the layout" in train(tmp_path, f"{NPY} npz", 1)
    record = record_of(tmp_path / "npy")
    for change, message in (({"version": 2}, "Upgrade hotrow"), ({"val_rows": 1}, "damaged")):
        (tmp_path / "npy/prepared.json").write_text(json.dumps(record | change))
        assert message in train(tmp_path, f"{NPY} npy", 1)


def test_ids_beyond_a_table_are_reduced_and_announced(tmp_path, splits):
    inside = [rows._replace(ids=rows.ids % TABLES) for rows in splits]
    shifts = np.array(TABLES) * ([-3, 1000] * 13)
    write_raw_splits(tmp_path / "inside", inside)
    write_raw_splits(tmp_path / "beyond", [rows._replace(ids=rows.ids + shifts) for rows in inside])
    assert outcome(tmp_path, "--binary_path beyond") == outcome(tmp_path, "--binary_path inside")
    assert "26 of 26 features have such ids: cat_0" in train(tmp_path, "--binary_path beyond")
    assert "rows, none is." in train(tmp_path, "--binary_path inside")


def test_raw_records_of_counts_get_their_logarithm(tmp_path, splits):
    counts = [np.exp(rows.dense).astype("<u4") for rows in splits]
    for name, dense in (
        ("counts", [values.view("<f4") for values in counts]),
        ("logs", [np.log(values + 1.0).astype("<f4") for values in counts]),
    ):
        parts = [rows._replace(dense=values) for rows, values in zip(splits, dense, strict=True)]
        write_raw_splits(tmp_path / name, parts)
    assert outcome(tmp_path, "--binary_path counts") == outcome(tmp_path, "--binary_path logs")
    assert "dense values are counts" in train(tmp_path, "--binary_path counts")
    mixed = train(tmp_path, "--train_data logs/train_data.bin,counts/val_data.bin", 1)
    assert "counts" in mixed.split("error: ")[1]


def test_bags_that_do_not_fit_are_refused(tmp_path, splits, bags):
    write_raw_splits(tmp_path / "raw", bags)
    assert "Give the --multi_hot_sizes" in train(tmp_path, "--binary_path raw", 1)
    write_raw(tmp_path / "raw/val_data.bin", splits[1])
    assert "Expand all splits alike" in train(tmp_path, f"--binary_path raw {SIZES}", 1)
    os.truncate(tmp_path / "raw/train_data.bin", 912 * 400 + 5)
    assert "5 bytes would be left over" in train(tmp_path, f"--binary_path raw {SIZES}", 1)

    write_days(tmp_path / "npz", bags, BAGS)
    assert "differs" in train(tmp_path, f"{NPZ} npz --multi_hot_sizes {listed(BAGS[::-1])}", 2)
    train(tmp_path, f"{SIZES} --output_dir expanding")
    assert "expands each id" in train(tmp_path, f"{NPZ} npz --init_from expanding/model", 2)
    with zipfile.ZipFile(tmp_path / "npz/day_1_sparse_multi_hot.npz", "a") as archive:
        archive.writestr("26.npy", "")
    assert "has 27 members" in train(tmp_path, f"{NPZ} npz", 1)
    write_npy(tmp_path / "npz", "day_1", bags[0], BAGS[::-1])
    assert "Expand all days alike" in train(tmp_path, f"{NPZ} npz", 1)
    write_days(tmp_path / "npz", bags, BAGS, save=np.savez_compressed)
    assert "not savez_compressed" in train(tmp_path, f"{NPZ} npz", 1)


def test_damaged_split_binary_files_are_named(tmp_path, splits):
    assert "no prepared data is there" in train(tmp_path, "--binary_path .", 1)
    write_split_binary(tmp_path / "train", splits[0]._replace(labels=splits[0].labels + 0.5))
    assert "label.bin: row 0 (from 0)" in train(tmp_path, "--binary_path .", 1)
    os.truncate(tmp_path / "train/cat_7.bin", 400)
    assert "cat_7.bin: it has 400 bytes" in train(tmp_path, "--binary_path .", 1)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"cat_3": pa.array([1] * 20 + [None] * 81)}, "(from 0), column cat_3: the value is null"),
        ({"cat_3": [1] * 20 + [2**31] + [1] * 80}, "row 20 (from 0), column cat_3: 2147483648"),
        ({"cat_3": ["a"] * 101}, "column cat_3 has the type BYTE_ARRAY"),
        ({"cat_3": [[1]] * 101}, "no column cat_3"),
        ({"int_2": [1] * 101}, "column int_2 has the type INT64"),
        ({"int_2": [float("nan")] * 101}, "column int_2: nan is not a finite"),
        ({"label": [2] * 101}, "column label: 2 is not 0 or 1"),
    ],
)
def test_parquet_that_is_not_transformed_is_refused(tmp_path, splits, column, message):
    write_parquet(tmp_path / "train", splits[1], **column)
    assert message in train(tmp_path, "--binary_path train", 1)


def test_a_parquet_page_that_fails_its_checksum_is_named(tmp_path, splits):
    write_parquet(tmp_path / "train", splits[1], cat_3=[0x01020304] * 101)
    path = tmp_path / "train/part_10.parquet"
    plain = {"compression": "none", "write_statistics": False}
    pq.write_table(pq.read_table(path), path, write_page_checksum=True, **plain)
    path.write_bytes(path.read_bytes().replace(b"\4\3\2\1", b"\5\3\2\1"))
    said = train(tmp_path, "--binary_path train", 1)
    assert "part_10.parquet" in said and "CRC" in said
