"""What the first release wrote still opens. tests/fixtures has files that it made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
# The options that made fixtures/runs/table.
RUN = (
    "--label clicked --embedding_dim 4 --dense_arch_layer_sizes 4,4 --over_arch_layer_sizes 4,1 "
    "--dcn_low_rank_dim 2 --learning_rate 0.1 --batch_size 120 --checkpoint_every 30 --resume"
)


@pytest.fixture
def released(folder):
    shutil.copytree(FIXTURES / "runs/table", folder.path, dirs_exist_ok=True)
    folder.summary = folder.json("run/summary.json")
    folder.wanted = np.array([float(row["clicked"]) for row in folder.rows("scores.csv")])
    return folder


def test_a_model_of_a_table_scores_alike(released):
    assert np.allclose(released.scores("train.csv"), released.wanted, 0, 1e-6)


def test_a_model_of_several_tasks_with_statistics_scores_alike(folder):
    saved = FIXTURES / "models/v5"
    folder.run(f"predict --model {saved}/model --data {saved}/table.csv --output scores.csv")
    got, wanted = (
        np.genfromtxt(path, delimiter=",", names=True)
        for path in (folder.path / "scores.csv", saved / "table.csv.scores")
    )
    assert got.dtype.names == wanted.dtype.names
    np.testing.assert_allclose(got.tolist(), wanted.tolist(), 1e-4, equal_nan=False)


@pytest.mark.parametrize("name", ["hstu", "sasrec", "two_tower", "ranker"])
def test_models_of_an_event_log_recommend_alike(folder, name):
    saved = FIXTURES / "models/v6"
    models = f"{saved}/hstu --ranker {saved}/ranker" if name == "ranker" else saved / name
    folder.run(f"recommend --model {models} --top 3 --output top.csv")
    got, wanted = folder.rows("top.csv"), folder.rows(saved / f"{name}.csv")
    scores = [[float(row.pop("score")) for row in rows] for rows in (got, wanted)]
    assert got == wanted
    np.testing.assert_allclose(*scores, atol=1e-5, equal_nan=False)


def test_a_checkpoint_of_a_table_resumes_with_its_best_epoch(released):
    shutil.rmtree(released.path / "run/model")
    said = released.train(RUN)
    assert "Resuming after step 30" in said
    assert "only the number of rows was compared" in said
    summary = released.json("run/summary.json")
    for key in ("steps", "best_epoch", "val_logloss"):
        assert summary[key] == pytest.approx(released.summary[key], abs=1e-6), key
    # Twelve steps at a high rate enlarge another processor's rounding.
    assert summary["train_loss"] == pytest.approx(released.summary["train_loss"], abs=1e-3)
    assert np.allclose(released.scores("train.csv"), released.wanted, 0, 1e-6)


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda best: (best / "manifest.json").unlink()])
def test_the_loss_of_its_best_epoch_is_named(released, lose):
    lose(released.path / "run/checkpoints/best")
    assert "Warning: The checkpoint comes without the best" in released.train(RUN)


def test_its_changed_column_options_are_named(released):
    assert "--time_column was" in released.train(f"{RUN} --time_column seen")


def test_run_details_are_reported(released):
    released.run("report run --output page.html", device="")
    page = (released.path / "page.html").read_text()
    details = released.json("run/run_details.json")
    assert details["version"] == 1
    for word in (*(table["feature"] for table in details["tables"]), "dcn_low_rank_dim"):
        assert word in page


def test_prepared_data_trains_alike(folder):
    fixture = FIXTURES / "prepared/v1"
    shutil.copytree(fixture / "npy", folder.path / "npy")
    folder.run(
        "train --in_memory_binary_criteo_path npy --embedding_dim 2 --dense_arch_layer_sizes 2 "
        "--over_arch_layer_sizes 2,1 --output_dir run"
    )
    wanted = json.loads((fixture / "summary.json").read_text())
    for key in ("train_samples", "table_rows", "train_loss", "val_logloss", "test_logloss"):
        assert folder.json("run/summary.json")[key] == pytest.approx(wanted[key], abs=1e-6), key
    numbering = folder.json("npy/prepared.json")["id_numbering"]
    assert folder.json("run/model/manifest.json")["id_numbering"] == numbering
