"""Files, records and models that do not belong together are refused, or named."""

import gzip
import json
import os
import shutil

import numpy as np
import pytest
from criteo_files import (
    BAGS,
    TABLES,
    checksums,
    hotrow,
    listed,
    parse_text,
    read_raw,
    record_of,
    write_parquet,
    write_raw,
)

DEVICE = "--device cpu --precision fp32 --threads 1"
TRAIN = (
    f"train {DEVICE} --embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 8,1 "
    "--epochs 1 --batch_size 32 --num_embeddings 500"
)
SIZES = f"--multi_hot_sizes {listed(BAGS)}"
# A record with these bags is as long as two one-hot records.
DOUBLE = f"--multi_hot_sizes {listed([41] + [1] * 25)}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    directory = tmp_path_factory.mktemp("made")
    (directory / "logs").mkdir()
    hotrow(directory, "generate logs/day_0 --rows 400 --seed 1")
    hotrow(directory, "generate other.tsv --rows 400 --seed 2")
    for name, options in (
        ("npy", ""),
        ("raw", "--layout raw"),
        ("nvt", "--layout nvt"),
        ("bags", f"--layout raw {SIZES}"),
    ):
        hotrow(directory, f"prepare --input_dir logs --output_dir {name} {options}")
    hotrow(directory, "prepare --input_files other.tsv --output_dir other --layout raw")
    for name in ("raw", "bags"):
        hotrow(directory, f"{TRAIN} --binary_path {name} --output_dir of_{name}")
    return directory


@pytest.fixture
def here(made, tmp_path):
    return shutil.copytree(made, tmp_path / "here")


def evaluate(directory, model, data, status=0):
    command = f"eval {DEVICE} --model {model} --data {data} --output m.json --overwrite"
    return hotrow(directory, command, status)


def follow_remedy(directory, said):
    return hotrow(directory, f"{said.split('`hotrow ')[-1].split('`')[0]} {DEVICE}")


def loss_of(directory, run):
    return json.loads((directory / run / "summary.json").read_text())["val_logloss"]


def test_overwrite_removes_only_what_prepare_wrote(here):
    mine = [here / "raw/train/mine.parquet", here / "raw/test/part_0007.parquet"]
    for path in mine:
        path.parent.mkdir()
        path.write_text("mine")
    prepare = "prepare --input_dir logs --output_dir raw --overwrite --layout"
    for layout in ("raw", "split_binary"):
        hotrow(here, f"{prepare} {layout}")
        hotrow(here, f"{TRAIN} --binary_path raw")
    assert not (here / "raw/train_data.bin").exists()
    before = checksums(here / "raw")
    assert "train/mine.parquet already exists" in hotrow(here, f"{prepare} parquet", 2)
    assert checksums(here / "raw") == before
    mine[0].unlink()
    assert "part_0007.parquet already exists" in hotrow(here, f"{prepare} parquet", 2)
    assert mine[1].read_text() == "mine" and (here / "raw/train/label.bin").exists()


def test_the_numbering_follows_the_values_alone(here):
    def numbering(name):
        return record_of(here / name)["id_numbering"]

    assert numbering("npy") == numbering("raw") == numbering("nvt") != numbering("other")
    text = (here / "logs/day_0").read_text()
    (here / "copy").write_text(text)
    # One value is replaced throughout, so the prepared ids stay the same.
    (here / "renamed").write_text(text.replace(text.split()[-1], "0badf00d"))
    for name in ("copy", "renamed"):
        hotrow(here, f"prepare --input_files {name} --output_dir {name}_out --random_seed 3")
    assert numbering("copy_out") == numbering("npy") != numbering("renamed_out")


def test_a_model_scores_only_its_own_numbering(here):
    assert "Note" not in evaluate(here, "of_raw", "nvt/criteo_binary/split/validation")
    assert "rows of other values" in evaluate(here, "of_raw", "other/val_data.bin", 1)
    shutil.copy(here / "other/val_data.bin", here / "bare.bin")
    assert "this data has no record" in evaluate(here, "of_raw", "bare.bin")

    again = f"train {DEVICE} --init_from of_raw --epochs 0 --output_dir again --binary_path other"
    assert "Warning: the model was trained on ids" in hotrow(here, again)
    assert "this data has raw ids" in evaluate(here, "again", "logs/day_0", 1)
    hotrow(here, f"{TRAIN} --train_data logs/day_0 --output_dir of_text")
    assert "trained on raw ids" in evaluate(here, "of_text", "raw/val_data.bin", 1)
    for second in (" --val_data ", " "):
        mixed = f"{TRAIN} --train_data raw/train_data.bin{second}other/val_data.bin"
        assert "numbered in another way" in hotrow(here, mixed, 1)

    said = hotrow(here, "export of_raw --output m.onnx")
    assert record_of(here / "raw")["id_numbering"] in said and "raw columns" not in said


def test_a_model_scores_only_its_own_bags(here):
    shutil.copy(here / "bags/val_data.bin", here / "bare.bin")
    for data in ("bags/val_data.bin", "bare.bin"):
        evaluate(here, "of_bags", data)
        loss = json.loads((here / "m.json").read_text())["logloss"]
        assert loss == pytest.approx(loss_of(here, "of_bags"), rel=1e-6)
    assert "this data has one id" in evaluate(here, "of_bags", "raw/val_data.bin", 1)
    hotrow(here, f"{TRAIN} --binary_path raw {SIZES} --output_dir expanding")
    for model in ("of_raw", "expanding"):
        assert "this data has bags" in evaluate(here, model, "bags/val_data.bin", 1)

    path = here / "of_bags/model/manifest.json"
    manifest = json.loads(path.read_text())
    assert manifest.pop("bag_sizes") == BAGS
    path.write_text(json.dumps(manifest))
    said = evaluate(here, "of_bags", "bare.bin", 1).replace("SIZES", listed(BAGS))
    assert "AUROC" in follow_remedy(here, said)


def test_one_hot_records_are_not_taken_for_half_as_many_with_bags(here):
    assert "Train data: 320 rows" in hotrow(
        here, f"{TRAIN} --binary_path nvt/criteo_binary {DOUBLE}"
    )
    hotrow(here, f"prepare --input_dir logs --output_dir double --layout raw {DOUBLE}")
    for name in ("raw", "double"):
        (here / name / "prepared.json").unlink()
        assert "Train data: 320 rows" in hotrow(here, f"{TRAIN} --binary_path {name} {DOUBLE}")
    rows = read_raw(here / "double/train_data.bin", [41] + [1] * 25)
    rows.ids[:, 26] = 0
    write_raw(here / "double/train_data.bin", rows)
    assert "can be read as records" in hotrow(here, f"{TRAIN} --binary_path double {DOUBLE}", 1)


def test_files_are_checked_against_the_record(here):
    def check(layout, path, by_train, by_prepare, status=1):
        assert by_train in hotrow(here, f"{TRAIN} --binary_path {path}", 1)
        rerun = f"prepare --input_dir logs --output_dir {layout} --layout {layout}"
        assert by_prepare in hotrow(here, rerun, status)

    os.truncate(here / "raw/train_data.bin", 160 * 100)
    check("raw", "raw", "train_data.bin has 100 rows", "train_data.bin: it has 16,000 bytes")
    parts = here / "nvt/criteo_preproc"
    shutil.copy(parts / "test/part_0000.parquet", parts / "train/part_0001.parquet")
    check("nvt", parts, "part_0001.parquet: ", "part_0001.parquet already exists", 2)
    (parts / "train/part_0001.parquet").replace(parts / "train/part_0000.parquet")
    check("nvt", parts, "train has 40 rows", "part_0000.parquet: it has")
    split = here / "nvt/criteo_binary/split"
    shutil.copytree(split / "test", split / "train", dirs_exist_ok=True)
    check("nvt", "nvt", "train has 40 rows", "Add --overwrite")


def test_counts_that_were_never_transformed_are_named(here):
    rows = read_raw(here / "raw/val_data.bin")
    write_parquet(here / "counts/train", rows, int_4=np.arange(40) * 100.0)
    said = hotrow(here, f"{TRAIN} --binary_path counts --learning_rate 1e-9")
    assert "column int_4 has the value 3900" in said


def scores_of(directory, model, data):
    """Returns what it said too."""
    command = f"predict {DEVICE} --model {model} --data {data} --output s.csv --overwrite"
    said = hotrow(directory, command)
    return np.loadtxt(directory / "s.csv", skiprows=1), said


@pytest.mark.parametrize(
    ("data", "like"),
    [
        ("npy", "raw/test_data.bin"),
        ("raw", "raw/test_data.bin"),
        ("raw/prepared.json", "raw/test_data.bin"),
        ("nvt --split val", "raw/val_data.bin"),
        ("npy --split train", "raw/train_data.bin"),
        ("nvt/criteo_preproc/test", "raw/test_data.bin"),
        ("nvt/criteo_preproc --split val", "raw/val_data.bin"),
        ("npy/day_0_dense.npy", "raw/train_data.bin raw/val_data.bin raw/test_data.bin"),
        (
            "npy/day_0_* npy/prepared.json npy/id_*",
            "raw/train_data.bin raw/val_data.bin raw/test_data.bin",
        ),
        ("npy/day_0_*", "raw/train_data.bin raw/val_data.bin raw/test_data.bin"),
    ],
)
def test_every_layout_gives_the_same_scores(here, data, like):
    got, said = scores_of(here, "of_raw", data)
    assert np.array_equal(got, scores_of(here, "of_raw", like)[0])
    assert ("Note" in said) == ("may hold training rows" in said) == ("day_0" in data)


def test_scoring_names_what_is_not_a_split(here):
    assert "includes the training split" in evaluate(here, "of_raw", "nvt/criteo_preproc")
    column = "nvt/criteo_binary/split/test/label.bin"
    assert "Give that directory" in evaluate(here, "of_raw", column, 1)
    assert "leave --split out" in evaluate(here, "of_raw", "logs/day_0 --split val", 1)
    (here / "table.csv").write_text("x,label\n" + "1,1\n2,0\n" * 50)
    hotrow(here, f"train {DEVICE} --train_data table.csv --epochs 1 --output_dir of_table")
    assert "reads named columns" in evaluate(here, "of_table", "raw", 1)


def test_deepfm_starts_near_a_half_with_tiny_tables(here):
    model = "--interaction_type deepfm --num_embeddings 3 --epochs 0"
    hotrow(here, f"train {DEVICE} {model} --binary_path raw --output_dir fm")
    assert loss_of(here, "fm") == pytest.approx(np.log(2), abs=0.15)


def test_numpy_files_of_bags_are_scored(here):
    hotrow(here, f"prepare --input_dir logs --output_dir npz --layout npz {SIZES}")
    got = scores_of(here, "of_bags", "npz --split val")[0]
    assert np.array_equal(got, scores_of(here, "of_bags", "bags/val_data.bin")[0])
    assert len(scores_of(here, "of_bags", "npz/day_0_labels.npy")[0]) == 400
    assert "this data has one id" in evaluate(here, "of_bags", "logs/day_0", 1)


@pytest.mark.parametrize(
    "options", ["", "--frequency_threshold 3", f"--num_embeddings_per_feature {listed(TABLES)}"]
)
def test_a_model_of_prepared_data_scores_the_raw_logs(here, options):
    hotrow(here, f"prepare --input_dir logs --output_dir own --shuffle=false {options}")
    hotrow(here, f"{TRAIN} --in_memory_binary_criteo_path own --output_dir run")
    want = scores_of(here, "run", "own/day_0_dense.npy")[0]
    shutil.rmtree(here / "own")
    got, said = scores_of(here, "run", "logs/day_0")
    assert np.array_equal(got, want) and len(set(got)) > 300
    assert ("count as rare ones" in said) == ("threshold" in options)


def test_ids_that_prepare_never_saw_count_as_rare_ones(here):
    fields = (here / "logs/day_0").read_text().splitlines()[0].split("\t")
    (here / "new.tsv").write_text("\t".join(fields[:14] + ["0badf00d"] * 26) + "\n")
    rows = read_raw(here / "raw/val_data.bin").part(slice(1))
    rows.dense[:] = parse_text(here / "new.tsv").dense
    rows.ids[:] = 1
    write_raw(here / "ones.bin", rows)
    got, said = scores_of(here, "of_raw", "new.tsv")
    assert got == scores_of(here, "of_raw", "ones.bin")[0] and "100% of its ids" in said


def test_the_numbering_is_carried_on_but_never_guessed(here):
    values = here / "raw/id_values.safetensors"
    shutil.copy(here / "other/id_values.safetensors", values)
    assert "does not belong to the data beside it" in hotrow(here, f"{TRAIN} --binary_path raw", 1)
    values.unlink()
    hotrow(here, f"{TRAIN} --binary_path raw --output_dir without")
    assert "this data has raw ids" in evaluate(here, "without", "logs/day_0", 1)
    hotrow(here, f"train {DEVICE} --init_from of_raw --binary_path raw --output_dir further")
    assert "AUROC" in evaluate(here, "further", "logs/day_0")


def test_train_names_the_option_for_a_prepared_directory(made):
    want = "Give --in_memory_binary_criteo_path npy"
    assert want in hotrow(made, f"{TRAIN} --binary_path npy", 1)
    assert want in hotrow(made, f"{TRAIN} --train_data npy", 2)
    assert "Give --binary_path raw" in hotrow(made, f"{TRAIN} --train_data raw", 2)


def test_train_names_an_unfinished_output(here):
    (here / "logs/day_1").write_text((here / "other.tsv").read_text() + "1\tcut off\n")
    hotrow(here, "prepare --input_dir logs --output_dir half", 1)
    for option in ("binary_path", "in_memory_binary_criteo_path", "train_data"):
        assert "has not finished here" in hotrow(here, f"{TRAIN} --{option} half", 1)


def test_a_log_is_read_once_and_whole(here):
    text = (here / "logs/day_0").read_bytes()
    (here / "logs/day_0.gz").write_bytes(gzip.compress(text))
    assert "not read from logs: day_0.gz" in hotrow(here, "prepare --input_dir logs --output_dir a")
    for files in ("logs/day_*", "logs/day_0 logs/day_0"):
        assert "one log twice" in hotrow(here, f"prepare --input_files {files} --output_dir b", 2)
    said = hotrow(here, "prepare --input_files logs/day_0 ./logs/day_? --output_dir once")
    assert "about 400 rows" in said
    os.truncate(here / "logs/day_0", text.index(b"\n", 5000) + 1)
    assert "differ in unpacked size" in hotrow(here, "prepare --input_dir logs --output_dir b", 1)
