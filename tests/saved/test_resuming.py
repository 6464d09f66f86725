"""A resumed run is the same run, or it says how it differs."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import Folder, as_text, clicks, rows_of

RUN = "--label clicked --min_count 1 --batch_size 40 --feature_worth=false --resume"
SAVING = f"{RUN} --checkpoint_every 50 --keep_checkpoints 99"
TABLE = {**clicks(500), "weight": [1, 2] * 250}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("whole"))
    made.write("train.csv", TABLE)
    made.train(f"{SAVING} --weight_column weight", run="whole")
    return made


@pytest.fixture
def cut(whole, tmp_path):
    """As if only the two checkpoints before the last had been copied to another host."""
    shutil.copytree(whole.path, tmp_path, dirs_exist_ok=True)
    folder = Folder(tmp_path)
    folder.steps = []
    for step in sorted(tmp_path.glob("whole/checkpoints/step-*"))[-3:-1]:
        folder.steps.append(shutil.copytree(step, tmp_path / "run/checkpoints" / step.name))
    state = json.loads((folder.steps[0] / "checkpoint.json").read_text())
    assert folder.json("whole/summary.json")["best_epoch"] < state["epoch"]
    return folder


def resume(folder, options="", **how):
    return folder.train(f"{SAVING} --weight_column weight {options}", **how)


def assert_is_the_whole_run(folder):
    assert folder.checksums() == folder.checksums("whole")
    for key in ("best_epoch", "val_auroc", "steps"):
        assert folder.json("run/summary.json")[key] == folder.json("whole/summary.json")[key]


def test_a_checkpoint_alone_brings_the_best_epoch(cut):
    shutil.rmtree(cut.steps[0])
    cut.write("run/checkpoints/best/manifest.json", "damaged")
    resume(cut)
    assert_is_the_whole_run(cut)


@pytest.mark.parametrize("name", ["best/dense.safetensors", "best/manifest.json"])
def test_a_checkpoint_with_a_damaged_best_epoch_is_passed_over(cut, name):
    (cut.steps[1] / name).write_text("damaged")
    assert f"checkpoint {cut.steps[1].name} is damaged" in resume(cut)
    assert_is_the_whole_run(cut)


def test_other_ranks_take_the_best_epoch_over(cut):
    said = resume(cut, "--nproc_per_node 2")
    assert "Warning: The checkpoint" not in said
    assert (
        cut.json("run/summary.json")["best_epoch"] == cut.json("whole/summary.json")["best_epoch"]
    )
    assert np.allclose(cut.scores("train.csv"), cut.scores("train.csv", "whole"), 0, 1e-6)
    assert "damaged" not in resume(cut)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda manifest: manifest.update(seed=7), 'in "seed"'),
        (lambda manifest: manifest["columns"]["missing_values"].append("Oslo"), 'in "columns"'),
        (lambda manifest: manifest.pop("checksums"), "its checksums were removed"),
    ],
)
def test_a_checkpoint_with_an_edited_manifest_is_passed_over(cut, edit, cause):
    for step, change in zip(cut.steps, (lambda manifest: None, edit), strict=True):
        manifest = json.loads((step / "manifest.json").read_text())
        change(manifest)
        (step / "manifest.json").write_text(json.dumps(manifest | {"mine": 1}, sort_keys=True))
    assert cause in resume(cut)
    assert_is_the_whole_run(cut)


def test_an_edited_model_is_named(cut):
    predict = "predict --model whole --data train.csv --output scores.csv --overwrite"
    assert "edited" not in cut.run(predict)
    manifest = cut.json("whole/model/manifest.json") | {"seed": 7}
    cut.write("whole/model/manifest.json", json.dumps(manifest))
    assert 'was edited after it was saved, in "seed"' in cut.run(predict)


def test_the_same_rows_resume_from_other_files(cut):
    (cut.path / "train.csv").unlink()
    cut.write("moved/a.csv", rows_of(TABLE, range(123)))
    cut.write("moved/b.csv", as_text(rows_of(TABLE, range(123, 500)), lineterminator="\r\n"))
    pq.write_table(pa.table(TABLE), cut.path / "all.parquet")
    for data in ("moved", "all.parquet"):
        assert "not the checkpoint's" not in resume(cut, data=data)
        assert_is_the_whole_run(cut)


@pytest.mark.parametrize(
    ("column", "change", "named"),
    [
        ("clicked", lambda label: 1 - label, '"clicked"'),
        ("city", lambda _: "Lima", '"city"'),
        ("price", lambda price: (price or 20) * 1.01, '"price"'),
        ("tags", lambda tags: [*tags, "t1"], '"tags"'),
        ("weight", lambda weight: weight + 1, "the rows' weights"),
    ],
)
def test_one_other_value_is_refused_by_its_column(cut, column, change, named):
    for row in (0, 499):
        values = list(TABLE[column])
        values[row] = change(values[row])
        cut.write("train.csv", TABLE | {column: values})
        assert f"another order of rows, in {named}." in resume(cut, status=2)
    assert not (cut.path / "run/metrics.jsonl").exists()


def test_another_order_of_rows_is_refused(cut):
    cut.write("train.csv", rows_of(TABLE, [499, *range(1, 499), 0]))
    assert "data is not the checkpoint's" in resume(cut, status=2)


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("--time_column seen", 2),
        ("--missing_values Oslo", 2),
        ("--val_fraction 0.3", 2),
        ("--undersampling_rate 0.9999", 2),
        ("--min_count 3", 0),
        ("--group_column user_id", 0),
        ("--precision bf16", 0),
        ("--epochs 60", 0),
    ],
)
def test_a_changed_option_is_refused_or_named(cut, option, status):
    assert f"{option.split()[0]} was " in resume(cut, option, status=status)


def test_other_test_data_is_only_named(cut):
    said = resume(cut, "--test_data train.csv")
    assert "Note: the test data is not the checkpoint's: it had 0 rows and now has 500" in said
    assert_is_the_whole_run(cut)


def test_a_log_that_was_cut_keeps_its_whole_lines(cut):
    lines = (cut.path / "whole/metrics.jsonl").read_text().splitlines(keepends=True)
    cut.write("run/metrics.jsonl", "".join(lines[:3]) + lines[3][:20])
    assert "metrics.jsonl lacks lines" in resume(cut)
    kept = (cut.path / "run/metrics.jsonl").read_text().splitlines(keepends=True)
    assert kept[:3] == lines[:3]
    assert json.loads(kept[3])["step"] >= int(cut.steps[1].name.removeprefix("step-"))
    cut.run("report run --output page.html", device="")


@pytest.mark.parametrize(
    ("layout", "option"),
    [
        (None, "--train_data {}/day_0"),
        ("npy", "--in_memory_binary_criteo_path {}"),
        (f"npz --multi_hot_sizes 2{',1' * 25}", "--synthetic_multi_hot_criteo_path {}"),
        ("split_binary", "--binary_path {}"),
        ("parquet", "--binary_path {}"),
        ("raw", "--binary_path {}"),
    ],
)
def test_every_criteo_layout_is_compared_by_its_contents(folder, layout, option):
    sizes = f"--num_embeddings_per_feature 50{',50' * 25}"
    for name, seed in (("first", 1), ("other", 2)):
        raw = f"raw-{name}" if layout else name
        (folder.path / raw).mkdir()
        for day in (0, 1):
            folder.run(f"generate {raw}/day_{day} --rows 100 --seed {seed}{day}", device="")
        if layout:
            line = f"prepare --input_dir {raw} --output_dir {name} {sizes} --layout {layout}"
            folder.run(line, device="")
    train = (
        f"train {sizes} --embedding_dim 2 --dense_arch_layer_sizes 2 --over_arch_layer_sizes 2,1 "
        "--output_dir run --checkpoint_every 9 --resume "
    )
    folder.run(train + option.format("first"))
    (folder.path / "first").rename(folder.path / "moved")
    assert "not the checkpoint's" not in folder.run(train + option.format("moved"))
    assert "training data is not the checkpoint's" in folder.run(train + option.format("other"), 2)


def test_another_batch_size_changes_nothing_that_follows_from_it(cut):
    said = resume(cut, "--batch_size 128")
    assert "keeps the checkpoint's global batch size of 40," in said
    assert_is_the_whole_run(cut)


def test_a_note_names_only_the_option_that_changed(cut):
    said = resume(cut, "--dropout 0.2")
    assert "Note: --dropout was 0.3, and is now 0.2." in said
    assert "learning rate was" not in said
