"""What `hotrow prepare` writes, against plain NumPy."""

import gzip

import numpy as np
import pytest
from criteo_files import (
    BAGS,
    ROOT,
    SPLITS,
    TABLES,
    checksums,
    contiguous,
    expanded,
    hotrow,
    joined,
    listed,
    parse_text,
    read_npy,
    read_parquet,
    read_raw,
    read_split_binary,
    record_of,
)

DAYS = {"day_0": 2500, "day_2": 301, "day_10": 2405}
SPLIT_ROWS = (4725, 241, 240)  # A fifth of the last day is held out.


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    directory = tmp_path_factory.mktemp("raw")
    for day, rows in DAYS.items():
        hotrow(directory, f"generate {day} --rows {rows} --seed {rows}")
    return directory


@pytest.fixture(scope="module")
def text_rows(raw):
    return joined([parse_text(raw / day) for day in DAYS])


@pytest.fixture
def prepare(raw, tmp_path):
    def run(options, status=0, output="out", source=f"--input_dir {raw}"):
        return hotrow(tmp_path, f"prepare {source} --output_dir {output} {options}", status)

    return run


def read_days(directory):
    days = [read_npy(directory, day) for day in DAYS]
    assert [len(day.labels) for day in days] == list(DAYS.values())
    return joined(days)


@pytest.mark.parametrize("threshold", [0, 3])
def test_ids_are_numbered_as_they_come(prepare, tmp_path, text_rows, threshold):
    prepare(f"--shuffle=false --frequency_threshold {threshold}")
    want = contiguous(text_rows, threshold)
    got = read_days(tmp_path / "out")
    assert got.equals(want) and got.ids.dtype == np.int32
    record = record_of(tmp_path / "out")
    assert (record["format"], record["version"]) == ("hotrow-prepared", 1)
    assert record["num_embeddings_per_feature"] == (want.ids.max(0) + 1).tolist()
    assert sorted(checksums(tmp_path / "out")) == sorted([*record["files"], "prepared.json"])


def test_the_shuffle_mixes_days_and_spares_held_out_rows(prepare, tmp_path, text_rows):
    prepare("--contiguous_ids=false")  # Raw ids are far above 2^24, where a float32 would round.
    prepare("--contiguous_ids=false --random_seed 1", output="other")
    train, *held = read_days(tmp_path / "out").split(*SPLIT_ROWS)
    want, *want_held = text_rows.split(*SPLIT_ROWS)
    assert train.in_order().equals(want.in_order())
    assert joined(held).equals(joined(want_held))
    first_day = {row.tobytes() for row in want.ids[:2500]}
    # 2500 / 4725 of any stretch, with a deviation of 0.014.
    assert abs(np.mean([row.tobytes() in first_day for row in train.ids[:1000]]) - 0.529) < 0.07
    assert not read_days(tmp_path / "other").equals(read_days(tmp_path / "out"))


def test_every_layout_has_the_same_rows(prepare, tmp_path):
    for layout in ("npy", "split_binary", "parquet", "raw"):
        prepare(f"--layout {layout}", output=layout)
    want = read_days(tmp_path / "npy").split(*SPLIT_ROWS)
    for split, short, rows in zip(SPLITS, ("train", "val", "test"), want, strict=True):
        assert read_split_binary(tmp_path / "split_binary" / split).equals(rows)
        assert read_parquet(tmp_path / "parquet" / split).equals(rows)
        assert read_raw(tmp_path / "raw" / f"{short}_data.bin").equals(rows)


@pytest.mark.parametrize("distribution", ["uniform", "pareto"])
def test_bags_are_those_of_numpys_generator(prepare, tmp_path, text_rows, distribution):
    options = (
        f"--shuffle=false --multi_hot_sizes {listed(BAGS)} --multi_hot_distribution_type "
        f"{distribution} --num_embeddings_per_feature {listed(TABLES)}"
    )
    prepare(f"{options} --layout npz")
    prepare(f"{options} --layout raw", output="raw")
    want = expanded(contiguous(text_rows), TABLES, BAGS, distribution)
    assert read_days(tmp_path / "out").equals(want)
    files = [tmp_path / "raw" / f"{split}_data.bin" for split in ("train", "val", "test")]
    assert joined([read_raw(path, BAGS) for path in files]).equals(want)


def test_maps_larger_than_the_budget_are_read_from_disk(prepare, tmp_path, text_rows):
    tables, sizes = [400_000] * 26, [1, 8] * 2 + [1] * 21 + [8]  # 34 MB of maps.
    prepare(
        "--layout npz --shuffle=false --contiguous_ids=false --memory_budget 64MiB "
        f"--num_embeddings_per_feature {listed(tables)} --multi_hot_sizes {listed(sizes)}"
    )
    assert read_days(tmp_path / "out").equals(expanded(text_rows, tables, sizes))


def test_the_stand_in_for_nvt_preproc_takes_a_single_day(raw, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/day_23.gz").write_bytes(gzip.compress((raw / "day_0").read_bytes()))
    hotrow(tmp_path, "raw/ out/ 8192", program=("bash", ROOT / "compat/nvt_preproc.sh"))
    out = tmp_path / "out"
    tables = record_of(out)["num_embeddings_per_feature"]
    rows = contiguous(parse_text(raw / "day_0"))
    wanted = rows._replace(ids=rows.ids % tables).split(2000, 250, 250)
    for split, want in zip(SPLITS, wanted, strict=True):
        got = read_parquet(out / "criteo_preproc" / split)
        assert got.in_order().equals(want.in_order())
        assert read_raw(out / f"criteo_binary/{split}_data.bin").equals(got)
        assert read_split_binary(out / "criteo_binary/split" / split).equals(got)
    assert tables[:3] == [40_000_000, 39060, 17295]


def test_packed_days_and_named_files_give_the_same_rows(prepare, raw, tmp_path):
    (tmp_path / "packed").mkdir()
    for day in DAYS:
        (tmp_path / f"packed/{day}.gz").write_bytes(gzip.compress((raw / day).read_bytes(), 1))
    (tmp_path / "packed/day_2.part0").touch()
    assert "not read from packed: day_2.part0" in prepare("", source="--input_dir packed")
    prepare("", source=f"--input_files {raw}/day_*", output="named")
    named = joined([read_npy(tmp_path / "named", f"day_{day}") for day in range(3)])
    assert read_days(tmp_path / "out").equals(named)


def test_all_of_the_last_of_24_days_is_held_out(prepare, raw, tmp_path):
    lines = (raw / "day_0").read_text().splitlines(keepends=True)
    (tmp_path / "days").mkdir()
    for day in range(24):
        (tmp_path / f"days/day_{day}").write_text("".join(lines[7 * day : 7 * day + 7]))
    prepare("--contiguous_ids=false", source="--input_dir days")
    record = record_of(tmp_path / "out")
    assert [record[f"{split}_rows"] for split in ("train", "val", "test")] == [161, 4, 3]
    assert read_npy(tmp_path / "out", "day_23").equals(parse_text(tmp_path / "days/day_23"))


def test_kaggle_counts_map_alike_in_every_file_and_stay_finite(prepare, raw, tmp_path):
    def with_counts(line, counts):
        fields = line.split("\t")
        return "\t".join([fields[0], *counts, *fields[1 + len(counts) :]])

    lines = (raw / "day_2").read_text().splitlines(keepends=True)
    kaggle = tmp_path / "test_in_the_path"
    kaggle.mkdir()
    first = with_counts(lines[0], ["5", "-3", "-1000", "", str(2**31)])
    (kaggle / "train.txt").write_text("".join([first, *lines[1:200]]))
    unlabelled = [line[2:] for line in [with_counts(lines[200], ["5"]), *lines[201:]]]
    (kaggle / "test.txt").write_text("".join(unlabelled))
    prepare("--shuffle=false --dataset_name criteo_kaggle", source=f"--input_dir {kaggle}")

    train, test = (read_npy(tmp_path / "out", stem) for stem in ("train", "test"))
    want = joined([parse_text(kaggle / "train.txt"), parse_text(kaggle / "test.txt")])
    assert joined([train, test]).equals(contiguous(want))
    assert np.array_equal(train.dense[0, :5], np.log([8, 1, 1, 3, 2**31 + 3]).astype("f4"))
    assert test.dense[0, 0] == train.dense[0, 0]
    assert record_of(tmp_path / "out")["train_rows"] == 160


def test_nothing_is_replaced_unasked(prepare, tmp_path):
    prepare("")
    (tmp_path / "out/notes.txt").write_text("mine")
    before = checksums(tmp_path / "out")
    assert "already prepared" in prepare("")
    assert "--overwrite" in prepare("--random_seed 1", status=2)
    assert "--overwrite" in prepare("--layout raw", status=2)
    assert checksums(tmp_path / "out") == before
    prepare("--layout raw --overwrite")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        *("notes.txt", "prepared.json", "id_values.safetensors"),
        *("train_data.bin", "val_data.bin", "test_data.bin"),
    }
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/day_7_dense.npy").touch()
    assert "day_7_dense.npy already exists" in prepare("", status=2, output="theirs")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--layout npz", 2, "Give --multi_hot_sizes"),
        (f"--layout parquet --multi_hot_sizes {listed(BAGS)}", 2, "Only --layout npz and raw"),
        ("--layout raw --multi_hot_sizes 1,2", 2, "has 2 values"),
        ("--layout raw --contiguous_ids=false", 2, "do not fit this layout's int32"),
        ("--contiguous_ids=false --frequency_threshold 2", 2, "Give one"),
        ("--memory_budget 1MiB", 2, "needs 64"),
        ("--holdout 0", 2, "leaves no rows for the test"),
        ("--holdout 0.0001", 1, "leaves no rows for the test"),
        ("--dataset_name criteo_kaggle", 1, "has no train.txt"),
    ],
)
def test_options_that_do_not_fit_are_refused(prepare, options, status, message):
    assert message in prepare(options, status)
