"""--time_budget tries settings, and saves the average of its best models as one."""

import numpy as np
import onnxruntime
import pytest
from visits import evaluation, predictions, visits


@pytest.mark.parametrize("ranks", [1, 2])
def test_it_saves_one_model_of_what_it_tried(folder, ranks):
    val = visits(500, 1, ["price"])
    folder.write("train.csv", visits(600, labels=["price"]))
    folder.write("val.csv", val)
    said = folder.train(
        f"--label price --val_data val.csv --time_budget 6s --epochs 3 "
        f"--dropout 0.1 --nproc_per_node {ranks}"
    )
    assert said.count("Train data:") == 1
    summary = folder.json("run/summary.json")
    trials = summary["trials"]
    members = sum(trial["is_member"] for trial in trials)
    assert f"the average of {members} of those {len(trials)}" in said
    assert members == folder.json("run/model/manifest.json")["model"].get("members", 1)
    assert {trial["dropout"] for trial in trials} == {0.1}
    assert len({trial["embedding_regularizer"] for trial in trials}) >= min(len(trials), 2)
    assert summary["val_r2"] >= max(trial["score"] for trial in trials) - 1e-5
    assert evaluation(folder)["rmse"] == pytest.approx(summary["val_rmse"], rel=1e-5)
    assert {path.name for path in (folder.path / "run").iterdir() if path.is_dir()} == {"model"}

    folder.run("export run --output m.onnx", device="")
    inputs = {name: np.array(val[name]) for name in ("user_id", "x")}
    inputs["shop"] = np.array(val["shop"], object)
    (exported,) = onnxruntime.InferenceSession(folder.path / "m.onnx").run(["price"], inputs)
    # It is a float near 1e9.
    np.testing.assert_allclose(exported, predictions(folder)["price"], atol=100, equal_nan=False)
    folder.run("report run", device="")
    assert "What --time_budget tried" in (folder.path / "report.html").read_text()


def test_a_budget_that_is_too_short_still_gives_a_model(folder):
    folder.write("train.csv", visits(3000, labels=["clicked"]))
    assert "--time_budget is used up" in folder.train("--label clicked --time_budget 0.001")
    assert len(folder.json("run/summary.json")["trials"]) == 1
    assert folder.scores("train.csv").std() > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("soon", "such as 90s"),
        ("1m --val_fraction 0", "compares models on validation rows"),
        ("1m --checkpoint_every 5", "cannot go with"),
    ],
)
def test_refusals(folder, options, cause):
    folder.write("train.csv", visits(100, labels=["clicked"]))
    assert cause in folder.train(f"--label clicked --time_budget {options}", status=2)
