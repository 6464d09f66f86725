"""Each warning, with its fault planted."""

import re

import numpy as np
import pytest
from planted import (
    ONE_EPOCH,
    SMALL,
    TABLE,
    by_first_sight,
    by_frequency,
    coin,
    hotrow,
    shop,
    train,
    write,
    write_splits,
)

CRITEO = f"--train_data train.tsv --val_data val.tsv {SMALL} --batch_size 64"


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clicks")
    for name, rows in (("train", 12_800), ("val", 4000)):
        hotrow(directory, f"generate {name}.tsv --rows {rows} --seed {rows}")
    return directory


def figure(pattern, text):
    return float(re.search(pattern, text)[1].replace(",", ""))


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_adagrad_rate_with_sgd_is_warned_of_before_the_first_validation(clicks, ranks):
    options = f"--num_embeddings 100000 --learning_rate 0.004 --batch_size {64 // ranks} --epochs 2"
    run = train(clicks, f"{CRITEO} {options} --nproc_per_node {ranks}", f"sgd{ranks}")
    (warning,) = run.warnings
    assert "the model has learned nothing from the ids after 157 steps" in warning
    assert "Likely: the learning rate 0.004 suits Adagrad" in warning
    assert run.said.index(warning) < run.said.index("AUROC")


def test_ids_are_not_judged_during_the_warm_up(clicks):
    options = "--num_embeddings 100000 --learning_rate 0.004 --lr_warmup_steps 150"
    run = train(clicks, f"{CRITEO} {options}", "warm")
    assert run.summary["ids_worth"] < 0.005
    assert not run.warnings


def test_many_ids_that_say_nothing_get_the_list_of_causes(tmp_path):
    def with_noise(table, seed):
        noise = np.random.default_rng(seed).integers(1500, size=len(table["price"]))
        return {"user_id": noise, "price": table["price"], "bought": table["bought"]}

    write_splits(tmp_path, with_noise(shop(), 7), with_noise(shop(30_000, seed=1), 8))
    (warning,) = train(tmp_path, f"{ONE_EPOCH} --learning_rate 0.005").warnings
    assert "Possible causes: " in warning
    assert "ids that say nothing of the label" in warning


def test_a_modulo_that_folds_ids_is_named(tmp_path):
    table = shop()
    write_splits(tmp_path, table)
    sizes = "--num_embeddings_per_feature 20,1000,1000,1000,1000"
    (warning,) = train(tmp_path, f"{ONE_EPOCH} {sizes}").warnings
    assert '"user_id" (200 ids on 20 rows' in warning
    kept = np.bincount(table["user_id"] - 1000).reshape(10, 20).max(axis=0).sum()
    assert figure(r"(\d+)% of lookups", warning) == round(100 * (1 - kept / 12_800))


def test_ids_with_the_stride_of_a_large_table_fold_too(tmp_path):
    tables = [
        table | {"user_id": table["user_id"] * 4096} for table in (shop(), shop(4000, seed=1))
    ]
    write_splits(tmp_path, *tables)
    run = train(tmp_path, f"{ONE_EPOCH} --num_embeddings 8192")
    assert '"user_id" (200 ids on 2 rows' in run.warning("many ids share embedding rows, because")


def test_many_folded_tables_give_one_warning(clicks):
    run = train(clicks, f"{CRITEO} --num_embeddings 10 --adagrad", "folded")
    warning = run.warning("many ids share embedding rows, because")
    assert warning.count('"cat_') == 3
    assert figure(r"and (\d+) more", warning) > 15


@pytest.mark.parametrize("rows", ["", "--num_embeddings 100000"])
def test_unseen_validation_ids_are_named(tmp_path, rows):
    val = shop(4000, seed=1)
    write_splits(tmp_path, val=val | {"user_id": val["user_id"] + 180})
    warning = train(tmp_path, f"{ONE_EPOCH} {rows}").warning("mostly unseen")
    unseen = round(100 * np.mean(val["user_id"] + 180 >= 1200))
    assert f'data: "user_id" ({unseen}% unseen, against 0% within training).' in warning


@pytest.mark.parametrize("renumber", [by_first_sight, by_frequency])
def test_splits_that_were_numbered_separately_are_named(tmp_path, renumber):
    tables = [
        {"user_id": renumber(table["user_id"]), "price": table["price"], "bought": table["bought"]}
        for table in (shop(), shop(4000, seed=1))
    ]
    write_splits(tmp_path, *tables)
    warning = train(tmp_path, ONE_EPOCH).warning("mean other things")
    assert figure(r'"user_id" \((\d+)% of their link', warning) < 25


def test_numbering_by_frequency_shows_though_the_commonest_ids_keep_their_numbers(tmp_path):
    def skewed(rows, seed, renumber):
        rng = np.random.default_rng(seed)
        shares = np.concatenate([[0.4, 0.2, 0.1], np.full(100, 0.003)])
        ids = rng.choice(103, (rows, 4), p=shares)
        effects = np.concatenate([[1, -1, -1], np.resize([0.5, -0.5], 100)])
        columns = {f"item{i}_id": renumber(ids[:, i]) for i in range(4)}
        return columns | {"bought": coin(rng, effects[ids].sum(axis=1))}

    write_splits(tmp_path, skewed(25_000, 0, by_frequency), skewed(10_000, 1, by_frequency))
    assert "the rarer ids of all features" in train(tmp_path, ONE_EPOCH).warning(
        "mean other things"
    )
    write_splits(tmp_path, skewed(25_000, 0, np.array), skewed(10_000, 1, np.array))
    assert not train(tmp_path, ONE_EPOCH, "sound").warnings


def test_a_cause_that_the_data_shows_comes_first(tmp_path):
    val = shop(4000, seed=1)
    write_splits(tmp_path, val=val | {"user_id": val["user_id"] + 500})
    warning = train(tmp_path, f"{ONE_EPOCH} --ignore city,colour").warning(
        "learned nothing from the ids"
    )
    assert "Likely: the splits' ids do not match" in warning


@pytest.mark.parametrize(
    ("split", "options"),
    [("validation", ""), ("validation", "--undersampling_rate 0.2"), ("test", "")],
)
def test_another_label_rate_is_named(tmp_path, split, options):
    table, other = shop(bias=-3), shop(4000, seed=1)
    write_splits(tmp_path, table, shop(4000, seed=2, bias=-3))
    write(tmp_path / "other.csv", other)
    data = "--val_data" if split == "validation" else "--val_data val.csv --test_data"
    line = ONE_EPOCH.replace("--val_data val.csv", f"{data} other.csv")
    (warning,) = train(tmp_path, f"{line} {options}").warnings
    assert f"and {100 * other['bought'].mean():.3g}% of {split} rows" in warning
    trained = figure(r'"bought" is 1 in ([\d.]+)% of training', warning)
    assert trained == pytest.approx(100 * table["bought"].mean(), rel=0.05)


def test_a_finite_loss_that_explodes_is_warned_of_once(tmp_path):
    write_splits(tmp_path)
    run = train(tmp_path, f"{ONE_EPOCH} --optimizer adam --learning_rate 3")
    warning = run.warning("the loss is diverging")
    assert "3 with adam" in warning
    rate = shop()["bought"].mean()
    entropy = -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)
    assert figure(r"label rate or mean gives ([\d.]+\d)", warning) == pytest.approx(
        entropy, abs=1e-3
    )


def test_a_loss_that_is_stuck_far_above_the_base_rate_is_warned_of(tmp_path):
    write_splits(tmp_path, shop(bias=-4), shop(4000, seed=1, bias=-4))
    # The recipe's model would start at the base rate.
    options = f"{TABLE} --interaction_type original --epochs 3 --optimizer sgd --learning_rate 1e-6"
    assert "1e-06 with sgd" in train(tmp_path, options).warning("the loss is stuck")
    assert "is stuck" not in train(tmp_path, f"{options} --lr_warmup_steps 600", "warm").said


@pytest.mark.parametrize("command", ["eval", "predict --output scores.csv --overwrite"])
def test_scoring_notes_common_values_that_the_model_does_not_know(tmp_path, command):
    write_splits(tmp_path)
    train(tmp_path, ONE_EPOCH)
    val = shop(4000, seed=1)
    # Ids that are new and rare are to be expected.
    write(tmp_path / "new.csv", val | {"user_id": np.arange(4000) + 10**6})
    assert '"city"' not in hotrow(tmp_path, f"{command} --model run --data new.csv")
    write(tmp_path / "new.csv", val | {"city": np.char.upper(val["city"])})
    said = hotrow(tmp_path, f"{command} --model run --data new.csv")
    assert 'count as new: "city" (100% of values' in said


def many_users(rows, seed, first=0):
    rng = np.random.default_rng(seed)
    user = rng.integers(100_000, size=rows)
    return {"user_id": user + first, "bought": coin(rng, 2.0 * (user % 7 < 3) - 1)}


def test_folding_shows_in_ids_that_a_sample_seldom_has_twice(tmp_path):
    write_splits(tmp_path, many_users(500_000, 0), many_users(4000, 1))
    options = f"{ONE_EPOCH} --sparse user_id --batch_size 4096 --num_embeddings"
    warning = train(tmp_path, f"{options} 10000").warning("many ids share embedding rows, because")
    assert figure(r"([\d,]+) ids on", warning) == pytest.approx(100_000, rel=0.1)
    assert "many ids share embedding rows" not in train(tmp_path, f"{options} 100000", "roomy").said


def test_many_rare_ids_that_are_all_new_are_called_unseen(tmp_path):
    write_splits(tmp_path, many_users(100_000, 0), many_users(4000, 1, first=10**6))
    run = train(tmp_path, f"{ONE_EPOCH} --sparse user_id --batch_size 4096")
    assert "100% unseen" in run.warning("mostly unseen")


def test_one_long_list_hides_no_fault(tmp_path):
    def with_tags(table):
        tags = np.array(["a|b"] * len(table["bought"]), dtype=object)
        tags[0] = "|".join(map(str, range(1000)))
        return table | {"tags": tags}

    write_splits(tmp_path, with_tags(shop()), with_tags(shop(4000, seed=1)))
    warning = train(tmp_path, f"{ONE_EPOCH} --num_embeddings 20").warning(
        "many ids share embedding rows"
    )
    assert "from 12,800 training rows" in warning


def test_the_test_set_is_checked_by_its_most_even_label(tmp_path):
    def with_rare_label(table):
        return table | {"rare": (np.arange(len(table["bought"])) % 997 == 0).astype(int)}

    write_splits(tmp_path, with_rare_label(shop()), with_rare_label(shop(4000, seed=1)))
    test = with_rare_label(shop(4000, seed=2))
    write(tmp_path / "test.csv", test | {"user_id": by_first_sight(test["user_id"]) + 998})
    options = ONE_EPOCH.replace("--label bought", "--label rare,bought --test_data test.csv")
    run = train(tmp_path, f"{options} --over_arch_layer_sizes 16,2")
    assert '"user_id"' in run.warning("other things in test")


def test_a_resumed_run_keeps_its_warnings(tmp_path):
    write_splits(tmp_path)
    options = f"{ONE_EPOCH} --optimizer adam --learning_rate 3 --checkpoint_every 100 --resume"
    first = train(tmp_path, options).warning("diverging")
    assert train(tmp_path, options).warning("diverging") == first
