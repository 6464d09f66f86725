import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from tables import Folder, auc, clicks, coin, rows_of

LABEL = "--label clicked"


def validations(folder):
    lines = map(json.loads, (folder.path / "run/metrics.jsonl").read_text().splitlines())
    return [line["auroc"] for line in lines if line["split"] == "val"]


def vocabularies(folder, run="run"):
    ids = load_file(folder.path / run / "model/vocabularies.safetensors")
    return {name: values.tolist() for name, values in ids.items()}


def test_the_best_epoch_is_kept(trained):
    summary, curve = trained.json("run/summary.json"), validations(trained)
    assert summary["best_epoch"] == np.argmax(curve) < len(curve) - 1
    assert summary["val_auroc"] == max(curve) > 0.76
    assert auc(clicks(1000, seed=1)["clicked"], trained.scores("val.csv")) == pytest.approx(
        max(curve), abs=1e-5
    )
    assert sorted(path.name for path in (trained.path / "run").iterdir()) == [
        "metrics.jsonl",
        "model",
        "run_details.json",
        "summary.json",
    ]


@pytest.mark.parametrize("column", ["user_id", "city", "price", "seen", "tags"])
def test_every_kind_of_column_is_learned_from(trained, column):
    table = clicks(1000, seed=1)
    trained.write("mixed.csv", table | {column: table[column][::-1]})
    assert auc(table["clicked"], trained.scores("mixed.csv")) < max(validations(trained)) - 0.005


def test_a_resumed_run_keeps_the_same_best_epoch(folder):
    folder.write("train.csv", clicks(1000))
    options = f"{LABEL} --checkpoint_every 70 --keep_checkpoints 99"
    folder.train(options)
    unbroken = folder.checksums(), folder.json("run/summary.json")["val_auroc"], validations(folder)
    for kept in (-1, 1):
        for late in sorted((folder.path / "run/checkpoints").glob("step-*"))[kept:]:
            late.rename(folder.path / f"{kept}-{late.name}")
        assert "Resuming after step" in folder.train(f"{options} --resume")
        assert (
            folder.checksums(),
            folder.json("run/summary.json")["val_auroc"],
            validations(folder),
        ) == unbroken


def test_a_file_sorted_by_label_trains_as_well(folder, trained):
    table = clicks(4000)
    folder.write("train.csv", rows_of(table, np.argsort(table["clicked"])))
    folder.train(f"{LABEL} --val_data {trained.path}/val.csv")
    assert max(validations(folder)) > max(validations(trained)) - 0.01


def test_the_latest_rows_are_held_out_and_nothing_is_fitted_on_them(folder):
    rng = np.random.default_rng(0)
    day = rng.permutation(1000) // 100
    table = {
        "day": day,
        "shop": [f"s{d}" for d in day],
        "x": day + 0.5,
        "clicked": coin(rng, 0 * day),
    }
    folder.write("train.csv", table)
    said = folder.train(f"{LABEL} --time_column day --val_fraction 0.22 --epochs 1")
    assert '200 of the 1,000 rows are held out for validation: the latest by "day"' in said
    assert len(vocabularies(folder)["shop"]) == 8
    assert folder.json("run/model/manifest.json")["columns"]["used"][2]["most"] == 7.5
    late = day >= 8
    scores = folder.scores("train.csv")
    want = -np.log(np.where(table["clicked"], scores, 1 - scores))[late].mean()
    assert folder.json("run/summary.json")["val_logloss"] == pytest.approx(want)


def test_missing_has_a_row_of_its_own_and_rare_shares_one_with_unseen(folder):
    words = ["common"] * 200 + [None] * 200 + [f"rare{i // 2}" for i in range(200)]
    folder.write("train.csv", {"word": words, "clicked": [0, 1] * 100 + [1] * 200 + [0] * 200})
    folder.train(f"{LABEL} --epochs 20 --val_fraction 0 --id_statistics=false")
    folder.write("new.csv", "word,other\ncommon,1\n,1\nrare3,1\nunseen,1\n")
    common, missing, rare, unseen = folder.scores("new.csv")
    assert rare == unseen < 0.1 < 0.3 < common < 0.7 < 0.9 < missing


def test_extreme_numbers_give_finite_scores(folder):
    values = [-3, -1000, None, 2**31, 1e300, -1e300, "inf", 1e-320, 0, 2**63]
    folder.write(
        "train.csv", {"x": values * 20, "id": [-(2**63), 2**63 - 1] * 100, "clicked": [0, 1] * 100}
    )
    folder.train(f"{LABEL} --epochs 2")
    assert np.isfinite(folder.scores("train.csv")).all()


@pytest.mark.parametrize("ranks", [1, 3])
def test_labels_weights_and_groups_get_their_metrics(folder, ranks):
    def table(rows, seed):
        rng = np.random.default_rng(seed)
        made = clicks(rows, seed)
        return made | {
            "bought": coin(rng, np.array(made["visits"]) / 500 - 4),
            "w": rng.random(rows),
        }

    val = table(400, 1)
    folder.write("train.csv", table(2000, 0))
    folder.write("val.csv", val)
    folder.train(
        "--label clicked,bought --weight_column w --group_column user_id --val_data val.csv "
        f"--nproc_per_node {ranks}"
    )
    summary = folder.json("run/summary.json")
    assert "w" not in folder.roles()
    for name, figures in summary["val_labels"].items():
        labels, scores = np.array(val[name]), folder.scores("val.csv", label=name)
        groups = [np.array(val["user_id"]) == user for user in set(val["user_id"])]
        groups = [rows for rows in groups if len(set(labels[rows])) == 2]
        grouped = np.average(
            [auc(labels[g], scores[g]) for g in groups], weights=[g.sum() for g in groups]
        )
        losses = -np.log(np.where(labels, scores, 1 - scores))
        assert figures["auroc"] == pytest.approx(auc(labels, scores), abs=1e-4)
        assert figures["auroc"] > 0.7
        assert figures["weighted_auroc"] == pytest.approx(auc(labels, scores, val["w"]), abs=1e-4)
        assert figures["weighted_logloss"] == pytest.approx(
            np.average(losses, weights=val["w"]), abs=1e-5
        )
        assert figures["grouped_auroc"] == pytest.approx(grouped, abs=1e-4)
    assert summary["val_auroc"] == pytest.approx(
        np.mean([summary["val_labels"][n]["auroc"] for n in ("clicked", "bought")])
    )


def test_weights_decide_what_is_learned(folder):
    folder.write("train.csv", "x,w,clicked\n" + "a,300,1\na,100,0\nb,0,1\nb,50,0\n" * 200)
    folder.train(f"{LABEL} --weight_column w --epochs 20")
    folder.write("new.csv", "x\na\nb\n")
    assert folder.scores("new.csv") == pytest.approx([0.75, 0], abs=0.06)


def test_the_rank_count_changes_only_rounding(folder):
    folder.write("train.csv", clicks(500))
    scores = []
    for ranks in (1, 4):
        folder.train(
            f"{LABEL} --epochs 1 --optimizer sgd --learning_rate 0.1 "
            f"--nproc_per_node {ranks} --overwrite"
        )
        assert folder.json("run/summary.json")["train_samples"] == 400
        scores.append(folder.scores("train.csv"))
    assert scores[1] == pytest.approx(scores[0], abs=1e-5)


def test_undersampling_drops_negatives_and_predictions_are_corrected(folder):
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=40_000)
    labels = (rng.random(len(kind)) < np.where(kind, 0.15, 0.05)).astype(int)
    folder.write("train.csv", {"kind": [f"k{k}" for k in kind], "clicked": labels})
    options = f"{LABEL} --undersampling_rate 0.1 --epochs 4 --val_fraction 0"
    folder.train(options)
    kept = folder.json("run/summary.json")["train_samples"]
    assert kept / 4 == pytest.approx(labels.sum() + 0.1 * (1 - labels).sum(), rel=0.03)
    folder.write("new.csv", "kind\nk0\nk1\n")
    assert folder.scores("new.csv") == pytest.approx([0.05, 0.15], rel=0.2)
    folder.train(f"{options} --nproc_per_node 2", run="ranks")
    assert folder.json("ranks/summary.json")["train_samples"] == kept


def test_retraining_keeps_learned_rows_and_extends_the_vocabularies(folder, tmp_path_factory):
    # Statistics and batch normalisation follow new rows at any learning rate.
    trained = Folder(tmp_path_factory.mktemp("first"))
    trained.write("train.csv", clicks(4000))
    trained.write("val.csv", clicks(1000, seed=1))
    trained.train(f"{LABEL} --val_data val.csv --id_statistics=false --normalization none")
    new_users = clicks(1000, seed=3, first_user=40)
    folder.write("train.csv", clicks(4000, seed=2, first_user=40))
    folder.write("val.csv", new_users)
    start = f"--init_from {trained.path}/run --val_data val.csv"

    assert "new ids get embedding rows, and 0 old ids lose theirs" in folder.train(
        f"{start} {LABEL} --learning_rate 0 --epochs 1"
    )
    old, new = vocabularies(trained), vocabularies(folder)
    assert len(new["user_id"]) == 80
    assert all(new[name][: len(ids)] == ids for name, ids in old.items())
    assert folder.scores(f"{trained.path}/val.csv").tolist() == trained.scores("val.csv").tolist()

    before = auc(new_users["clicked"], folder.scores("val.csv"))
    folder.train(f"{start} --overwrite")
    assert folder.json("run/summary.json")["val_auroc"] > before + 0.04
    assert "does not match the saved model" in folder.train(
        f"{start} --sparse price --overwrite", status=2
    )


def test_an_epoch_that_gains_auc_by_chance_is_not_kept(folder):
    for name, seed in (("train.csv", 0), ("val.csv", 1)):
        rng = np.random.default_rng(seed)
        noise = {f"c{i}": rng.integers(30, size=400) for i in range(20)}
        folder.write(name, noise | {"clicked": coin(rng, np.zeros(400))})
    losses = []
    for seed in range(4):
        folder.train(f"{LABEL} --val_data val.csv --seed {seed} --overwrite")
        losses.append(folder.json("run/summary.json")["val_normalized_entropy"])
    assert max(losses) < 1.1
