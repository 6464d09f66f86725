"""Training warns of a label that is given away, and of probabilities that are of no use."""

import numpy as np
import pytest
from planted import ONE_EPOCH, TABLE, coin, shop, train, write_splits


def flipped(labels, share):
    return labels ^ (np.random.default_rng(7).random(len(labels)) < share)


OUTCOMES = {
    "a word": lambda t: np.array(["open", "paid"])[t["bought"]],
    "a noisy copy": lambda t: flipped(t["bought"], 0.01),
    "an amount": lambda t: t["bought"] * (1 + t["size"]),
    "an order's number": lambda t: np.where(t["bought"], [f"o{x}" for x in t["size"]], ""),
    "a list": lambda t: np.array(["seen|left", "seen|paid"])[t["bought"]],
}


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_feature_that_gives_the_label_away_is_named_without_any_validation(tmp_path, kind):
    table = shop()
    write_splits(tmp_path, table | {"after": OUTCOMES[kind](table)})
    options = ONE_EPOCH.replace("--val_data val.csv", "--val_fraction 0")
    (warning,) = train(tmp_path, options).warnings
    assert 'give the label away: "after" alone predicts "bought"' in warning


def test_two_features_that_give_it_away_together(tmp_path):
    def watched(table):
        return table | {"bought": (table["price"] > table["size"] / 2 + 0.25).astype(int)}

    write_splits(tmp_path, watched(shop()), watched(shop(4000, seed=1)))
    (warning,) = train(tmp_path, f"{TABLE} --epochs 3").warnings
    assert "give the label away" in warning
    assert 'leans most on "price"' in warning


@pytest.mark.parametrize("more", ["", "--weight_column w", "--nproc_per_node 2"])
def test_a_model_that_learned_noise_is_worse_than_a_constant(tmp_path, more):
    def noise(rows, seed):
        rng, table = np.random.default_rng(seed), shop(rows, seed)
        return table | {"bought": coin(rng, np.full(rows, -1.0)), "w": 1 + table["size"]}

    val = noise(2000, 11)
    write_splits(tmp_path, noise(1500, 10), val)
    options = "--train_data train.csv --val_data val.csv --label bought --epochs 15"
    warning = train(tmp_path, f"{options} {more}").warning("worse than always predicting the label")
    rate = np.average(val["bought"], weights=val["w"] if "weight" in more else None)
    constant = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    # The weighted one counts a row of each label more.
    assert float(warning.split("against ")[1][:6]) == pytest.approx(constant, abs=1e-3)


def test_a_model_that_ranks_well_but_is_badly_calibrated(tmp_path):
    # Too small a difference for the warning about the splits.
    val = shop(8000, seed=1, bias=-2.1)
    write_splits(tmp_path, shop(30_000, bias=-2.9), val)
    (warning,) = train(tmp_path, f"{TABLE} --epochs 3").warnings
    assert "badly calibrated" in warning
    assert f"{100 * val['bought'].mean():.3g}% real" in warning


def test_class_weights_are_meant_to_change_the_probabilities(tmp_path):
    tables = [shop(bias=-3), shop(4000, seed=1, bias=-3)]
    write_splits(tmp_path, *(table | {"w": 1 + 5 * table["bought"]} for table in tables))
    run = train(tmp_path, f"{ONE_EPOCH} --weight_column w")
    assert run.summary["val_calibration"] > 2
    assert not run.warnings


@pytest.mark.parametrize(("rows", "form"), [(100, "{}"), (150, "{}"), (200, "u{}")])
def test_a_table_that_is_only_somewhat_too_small(tmp_path, rows, form):
    tables = [shop(), shop(4000, seed=1)]
    for table in tables:
        table["user_id"] = np.array([form.format(user) for user in table["user_id"]])
    write_splits(tmp_path, *tables)
    run = train(tmp_path, f"{ONE_EPOCH} --num_embeddings {rows}")
    assert '"user_id" (200 ids on ' in run.warning("many ids share embedding rows")
