"""What each feature is worth: the figures, and that measuring them disturbs nothing."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
from planted import DEVICE, HOTROW, ONE_EPOCH, TABLE, coin, hotrow, shop, train, write, write_splits

KEYS = (
    "feature_worth",
    "feature_worth_samples",
    "feature_worth_error",
    "ids_worth",
    "ids_worth_error",
)


def worth_in(record):
    return {key: record[key] for key in KEYS}


@pytest.fixture(scope="module")
def best(tmp_path_factory):
    """A run that goes back to an epoch after its first."""
    directory = tmp_path_factory.mktemp("best")
    write_splits(directory, shop(6400))
    run = train(directory, TABLE)
    assert 0 < run.summary["best_epoch"] < len(run.validations) - 1
    return run


def drops_by_eval(run, columns, shuffles):
    directory, val, drops = run.directory.parent, shop(4000, seed=1), []
    for seed in range(shuffles):
        order = np.random.default_rng(seed).permutation(4000)
        write(directory / "mixed.csv", val | {name: val[name][order] for name in columns})
        hotrow(directory, "eval --model run --data mixed.csv --output mixed.json --overwrite")
        mixed = json.loads((directory / "mixed.json").read_text())
        drops.append(run.summary["val_auroc"] - mixed["auroc"])
    return drops


@pytest.mark.parametrize("column", ["user_id", "city", "colour", "price", "size"])
def test_a_feature_is_worth_what_eval_loses_when_its_column_is_shuffled(best, column):
    assert best.summary["feature_worth_samples"] == 4000
    drops = drops_by_eval(best, [column], 8)
    # hotrow's figure is that of one more shuffle.
    assert abs(best.summary["feature_worth"][column] - np.mean(drops)) < 4 * np.std(drops, ddof=1)
    assert 0.5 < best.summary["feature_worth_error"][column] / np.std(drops, ddof=1) < 4


def test_the_ids_are_the_categories_and_not_the_buckets_of_numbers(best):
    drops = drops_by_eval(best, ["user_id", "city", "colour"], 8)
    spread = np.std(drops, ddof=1)
    assert abs(best.summary["ids_worth"] - np.mean(drops)) < 4 * spread
    # It also covers the choice of rows, which shuffles of the same rows do not.
    assert 0.7 * spread < best.summary["ids_worth_error"] < 4 * spread


def test_the_first_validation_and_the_end_are_recorded_and_printed(best):
    first, *later = best.validations
    assert list(best.summary["feature_worth"])[:3] == ["user_id", "price", "city"]
    assert first["feature_worth"].keys() == best.summary["feature_worth"].keys()
    assert not any("feature_worth" in line for line in later)
    printed = [line for line in best.said.splitlines() if "shuffling a feature" in line]
    for line, record in zip(printed, (first, best.summary), strict=True):
        assert f'"user_id" {record["feature_worth"]["user_id"]:.4f}' in line


def test_the_final_figures_are_those_of_the_saved_model(best):
    again = train(best.directory.parent, f"{TABLE} --init_from run --epochs 0", "again")
    assert worth_in(again.summary) == worth_in(best.summary)


def test_measuring_changes_no_bit_of_training(tmp_path):
    write_splits(tmp_path)
    # With this rate the ids are also checked at step 157, between two validations.
    options = (
        f"{TABLE} --epochs 2 --validation_freq_within_epoch 90 --normalization batch "
        "--optimizer sgd --learning_rate 0.004 --ignore city --id_statistics=false"
    )
    on, off = train(tmp_path, options), train(tmp_path, f"{options} --feature_worth=false", "off")
    assert "after 157 steps" in on.warning("learned nothing from the ids")
    assert on.read("model/manifest.json")["files"] == off.read("model/manifest.json")["files"]
    assert "shuffling" not in off.said
    assert off.summary["feature_worth"] is off.summary["ids_worth"] is None


@pytest.mark.parametrize("sharding", ["table", "row"])
def test_ranks_give_the_same_figures(tmp_path, sharding):
    write_splits(tmp_path, shop(3000), shop(1001, seed=1))
    options = f"{ONE_EPOCH} --optimizer sgd --learning_rate 1"
    alone = train(tmp_path, f"{options} --batch_size 96").summary
    three = f"{options} --batch_size 32 --nproc_per_node 3 --sharding {sharding}"
    shared = train(tmp_path, three, "shared").summary
    for key in KEYS:
        # Rounding may swap some of the 200,000 pairs.
        assert shared[key] == pytest.approx(alone[key], abs=2e-4)


def test_several_labels_give_the_mean_of_their_drops(tmp_path):
    def with_second_label(table):
        return table | {"large": coin(np.random.default_rng(5), 40 * (table["size"] - 0.5))}

    write_splits(tmp_path, with_second_label(shop()), with_second_label(shop(4000, seed=1)))
    run = train(tmp_path, f"{ONE_EPOCH} --label large --over_arch_layer_sizes 16,2")
    # Without `size`, one of the two AUCs falls from nearly 1 to 0.5.
    assert run.summary["feature_worth"]["size"] == pytest.approx(0.25, abs=0.02)
    assert not run.warnings


@pytest.mark.parametrize("step", [50, 100, 150, 400])
def test_a_resumed_run_records_the_same(tmp_path, step):
    write_splits(tmp_path, val=shop(500, seed=1))
    options = (
        f"{TABLE} --epochs 2 --validation_freq_within_epoch 100 --checkpoint_every 50 "
        "--keep_checkpoints 99 --resume"
    )
    whole = train(tmp_path, options)
    want = whole.validations, worth_in(whole.summary)
    assert want[0][0]["ids_worth"] > 0
    for path in (whole.directory / "checkpoints").glob("step-*"):
        if int(path.name.removeprefix("step-")) > step:
            shutil.rmtree(path)
    resumed = train(tmp_path, options)
    assert f"Resuming after step {step}," in resumed.said
    assert (resumed.validations, worth_in(resumed.summary)) == want


def test_a_signal_cuts_the_measuring_short_and_a_resumed_run_repeats_it(tmp_path):
    for name, rows in (("train", 640), ("val", 50_000)):
        hotrow(tmp_path, f"generate {name}.tsv --rows {rows} --seed {rows}")
    options = "--train_data train.tsv --val_data val.tsv --batch_size 64 --resume"
    # So long a run may score 2 million rows after its first validation.
    words = f"train {DEVICE} {options} --epochs 1000000 --output_dir run".split()
    with subprocess.Popen([HOTROW, *words], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as job:
        try:
            next(line for line in job.stdout if line.startswith("Log loss"))
            job.terminate()
            rest = job.communicate(timeout=60)[0]
        finally:
            job.kill()
    assert job.returncode == 128 + signal.SIGTERM
    assert "after step 10." in rest
    assert "shuffling" not in rest
    (validation,) = train(tmp_path, f"{options} --epochs 1").validations
    assert len(validation["feature_worth"]) == 39


def test_a_long_run_scores_under_two_rows_for_each_hundred_of_training(tmp_path):
    write_splits(tmp_path, val=shop(65_536, seed=1))
    # It plans 38.4 million samples, and stops at its first validation.
    summary = train(tmp_path, f"{TABLE} --epochs 3000 --validation_auroc 0.5").summary
    scored = 2 * (1 + 5) * summary["feature_worth_samples"]
    assert 0.01 < scored / (3000 * 12_800) < 0.02


def test_the_final_figures_have_more_rows_than_the_first(tmp_path):
    write_splits(tmp_path, shop(40_000), shop(20_000, seed=1))
    run = train(tmp_path, f"{TABLE} --epochs 3 --over_arch_layer_sizes 512,256,1")
    assert run.validations[0]["feature_worth_samples"] < run.summary["feature_worth_samples"]
    assert run.summary["feature_worth_samples"] == 16_384


def test_a_short_run_of_a_large_model_is_not_measured(tmp_path):
    write_splits(tmp_path, shop(64), shop(128, seed=1))
    run = train(tmp_path, f"{ONE_EPOCH} --over_arch_layer_sizes 4608,4608,1 --save_model=false")
    assert "too short to measure the importance of each feature" in run.said
    assert run.summary["feature_worth"] is run.summary["ids_worth"] is None
