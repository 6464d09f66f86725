"""A reader gets one whole version, writers leave each other alone, and a kill leaves nothing."""

import pickle
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hotrow
import numpy as np
import pytest
from tables import DEVICE, HOTROW, Folder, clicks

TRAIN = "--label clicked --min_count 1 --epochs 2 --feature_worth=false"
KILLED = -signal.SIGKILL


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """Runs `old` and `new`, whose files have the same shapes, so that a mixture would load."""
    made = Folder(tmp_path_factory.mktemp("two"))
    made.write("train.csv", clicks(600))
    made.train(TRAIN, run="old")
    made.train(f"{TRAIN} --seed 1", run="new")
    return made


@pytest.fixture
def folder(two_runs, tmp_path):
    shutil.copytree(two_runs.path, tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "old", tmp_path / "run")
    return Folder(tmp_path)


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


def leftovers(folder):
    marks = (".partial-", ".replaced-", ".lock")
    return [path for path in folder.path.rglob("*") if any(mark in path.name for mark in marks)]


READERS = {
    "predict": ("predict --data train.csv --output out.csv --overwrite --model", "out.csv"),
    "eval": ("eval --data train.csv --output out.json --overwrite --model", "out.json"),
    "export": ("export --output out.onnx --overwrite --model", "out.onnx"),
    "warm start": (
        "train --train_data train.csv --epochs 1 --output_dir out --overwrite --init_from",
        "out/model/dense.safetensors",
    ),
}
READERS["two ranks"] = (
    READERS["warm start"][0].replace("--epochs", "--nproc_per_node 2 --epochs"),
    READERS["warm start"][1],
)


def result(folder, reader, run):
    line, output = READERS[reader]
    folder.run(f"{line} {run}", device="" if reader == "export" else DEVICE)
    return (folder.path / output).read_bytes()


@pytest.mark.parametrize("reader", READERS)
def test_a_reader_gets_one_model_whenever_it_is_replaced(folder, interpose, reader):
    wanted = result(folder, reader, "new")
    assert wanted != result(folder, reader, "old")
    swap = "mv run/model gone && cp -r new/model run/next && mv run/next run/model && rm -r gone"
    for name in ("manifest.json", "tables-00000.safetensors", "vocabularies.safetensors"):
        shutil.rmtree(folder.path / "run")
        shutil.copytree(folder.path / "old", folder.path / "run")
        # Of two ranks, one replaces it while the other waits.
        once = (
            f"flock turn sh -c 'cmp -s run/model/manifest.json new/model/manifest.json || ({swap})'"
        )
        interpose(open=f"run/model/{name}", run=once)
        assert result(folder, reader, "run") == wanted, name


def test_an_export_keeps_its_model_once_it_is_open(folder, interpose):
    wanted = result(folder, "export", "old")
    interpose(open="out.onnx.partial-", run="rm -r run")
    assert result(folder, "export", "run") == wanted
    assert not (folder.path / "run").exists()


def test_writing_into_an_open_model_is_named(folder, interpose):
    overwrite = "dd if=new/model/dense.safetensors of=run/model/dense.safetensors conv=notrunc"
    interpose(open="out.onnx.partial-", run=overwrite)
    said = folder.run("export --model run --output out.onnx", 1, device="")
    assert "dense.safetensors: another program wrote into the file" in said
    interpose(open="out.onnx.partial-", run="touch new/model/*")
    result(folder, "export", "new")


def test_a_report_is_of_one_run(folder, interpose):
    def page():
        folder.run("report run --output page.html --overwrite", device="")
        return (folder.path / "page.html").read_text()

    retrain = f"{HOTROW} train {DEVICE} {TRAIN} --train_data train.csv --output_dir run --overwrite"
    interpose(open="run/run_details.json", run=f"{retrain} --seed 5")
    during = page()
    interpose()
    assert folder.json("run/run_details.json")["options"]["seed"] == 5
    assert during == page()


def test_a_loaded_model_needs_its_files_no_more(folder):
    data = str(folder.path / "train.csv")
    model = hotrow.load(folder.path / "run", verbose=False)
    scores = model.predict_proba(data)
    # NFS cannot remove a directory while one of its files is mapped.
    assert str(folder.path) not in Path("/proc/self/maps").read_text()
    for file in (folder.path / "run/model").iterdir():
        file.write_bytes(b"")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(data), scores)


def test_threads_save_and_load_beside_each_other(folder):
    data = str(folder.path / "train.csv")
    models = [hotrow.load(folder.path / run, verbose=False, threads=1) for run in ("old", "new")]
    scores = [model.predict_proba(data) for model in models]

    def work(number):
        path = folder.path / "saved" / ("model", "best")[number % 2]
        for _ in range(8):
            models[number // 2].save(path, overwrite=True)
            got = hotrow.load(path, verbose=False, threads=1).predict_proba(data)
            assert any(np.array_equal(got, whole) for whole in scores)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert names_in(folder.path / "saved") == ["best", "model"]


def test_a_running_writer_keeps_its_file(folder, interpose):
    wanted = result(folder, "export", "old")
    other = f"{HOTROW} export --model new --output out.onnx --overwrite"
    interpose(open="vocabulary.csv.partial-", run=other)
    assert result(folder, "export", "old") == wanted
    assert leftovers(folder) == []


def test_the_next_output_clears_what_a_kill_left(folder, interpose):
    (folder.path / "out").mkdir()
    (folder.path / "out/notes.partial-1").write_text("the user's own")
    for line, name in [
        ("predict --model run --data train.csv --output", "a.csv"),
        ("eval --model run --data train.csv --output", "b.json"),
        ("export --model run --output", "c.onnx"),
        ("report run --output", "d.html"),
    ]:
        interpose(kill=f"{name}.partial-")
        folder.run(f"{line} out/{name}", KILLED, device="")
        assert any(left.startswith(f"{name}.partial-") for left in names_in(folder.path / "out"))
    interpose()
    folder.run("report run --output out/e.html", device="")
    assert names_in(folder.path / "out") == ["e.html", "notes.partial-1"]


@pytest.mark.parametrize("name", ["step-000000005", "best", "model", "summary.json"])
def test_the_next_run_clears_what_a_kill_left(folder, interpose, name):
    interpose(kill=f"/{name}.partial-")
    folder.train("--label clicked --checkpoint_every 5", run="killed", status=KILLED)
    assert leftovers(folder)
    interpose()
    folder.train(f"{TRAIN} --overwrite", run="killed")
    assert leftovers(folder) == []


def test_the_next_run_clears_a_best_epoch_among_the_temporary_files(folder, interpose):
    line = "train --train_data train.csv --label clicked --cache_dir cache"
    interpose(kill="/best.partial-")
    folder.run(line, KILLED)
    assert names_in(folder.path / "cache")
    interpose()
    folder.run(f"{line} --epochs 1")
    assert names_in(folder.path / "cache") == []


def test_without_a_swap_a_kill_between_two_renames_loses_no_model(folder, interpose):
    wanted = result(folder, "predict", "old")
    # Each of five or more files is renamed, and the directory is tried once while the old is there.
    interpose(nfs=1, kill="run/model.partial-", spared=len(names_in(folder.path / "run/model")) + 1)
    folder.train(f"{TRAIN} --overwrite --seed 1", status=KILLED)
    assert not (folder.path / "run/model").exists()
    interpose(nfs=1)
    assert result(folder, "predict", "run") == result(folder, "predict", "run/model") == wanted
    assert "model already exists" in folder.train(TRAIN, status=2)
    folder.train(f"{TRAIN} --overwrite --seed 1")
    assert folder.checksums() == folder.checksums("new")
    assert leftovers(folder) == []


@pytest.mark.parametrize(
    ("line", "moment", "refusal"),
    [
        (f"train {TRAIN} --train_data train.csv --overwrite", "dense.safe", "in use by another"),
        ("prepare --input_dir raw", "prepared.json.partial-", "another `hotrow prepare`"),
    ],
)
def test_a_directory_has_one_writer_on_nfs(folder, interpose, line, moment, refusal):
    (folder.path / "raw").mkdir()
    for day in (0, 1):
        subprocess.run([HOTROW, "generate", f"raw/day_{day}", "--rows", "50"], cwd=folder.path)
    line += " --output_dir shared"
    interpose(nfs=1, open=moment, run=f"! {HOTROW} {line} > second.log 2>&1")
    folder.run(line, device="")
    assert refusal in (folder.path / "second.log").read_text()
    assert leftovers(folder) == []
