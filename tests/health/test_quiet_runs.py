"""Sound runs get no warning, however much they resemble a fault."""

from pathlib import Path

import numpy as np
import pytest
from planted import ONE_EPOCH, SMALL, TABLE, coin, hotrow, shop, train, write_splits

SHARED = Path(__file__).parents[3] / "shared" / "data"
REFERENCE = (
    "--embedding_dim 16 --dense_arch_layer_sizes 64,16 --over_arch_layer_sizes 128,64,1 "
    "--dcn_num_layers 2 --dcn_low_rank_dim 32 --num_embeddings 100000 --batch_size 128 "
    "--interaction_type dcn --learning_rate 0.01"
)
REAL_CRITEO = f"--train_data {SHARED}/criteo/train.tsv --val_data {SHARED}/criteo/val.tsv"
REAL_ADULT = f"--train_data {SHARED}/adult/train.csv --val_data {SHARED}/adult/val.csv"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real data")


@pytest.mark.parametrize(
    "options",
    [
        TABLE,
        f"{ONE_EPOCH} --undersampling_rate 0.2",
        f"{ONE_EPOCH} --num_embeddings 200",
        f"{ONE_EPOCH} --optimizer sgd --learning_rate 1",
        f"{ONE_EPOCH} --ignore user_id,city",
        f"{ONE_EPOCH} --limit_val_batches 1 --test_batch_size 7",
    ],
)
def test_a_sound_table(tmp_path, options):
    write_splits(tmp_path)
    assert not train(tmp_path, options).warnings


@pytest.mark.parametrize("rows", ["--min_count 1", "--num_embeddings 1000"])
def test_a_column_whose_ids_never_recur(tmp_path, rows):
    table, val = shop(), shop(4000, seed=1)
    table["visit"], val["visit"] = np.arange(12_800), np.arange(4000) + 12_800
    write_splits(tmp_path, table, val)
    assert not train(tmp_path, f"{ONE_EPOCH} --sparse visit {rows}").warnings


@pytest.mark.parametrize("column", ["bought", "user_id"])
def test_sorted_files_that_are_larger_than_the_samples(tmp_path, column):
    def in_order(table):
        return {name: values[np.argsort(table[column])] for name, values in table.items()}

    write_splits(tmp_path, in_order(shop(80_000)), in_order(shop(40_000, seed=1)))
    assert not train(tmp_path, ONE_EPOCH).warnings


def test_undersampling_with_a_slow_start(tmp_path):
    write_splits(tmp_path, shop(60_000, bias=-5), shop(4000, seed=1, bias=-5))
    options = "--undersampling_rate 0.1 --lr_warmup_steps 500 --epochs 8"
    assert not train(tmp_path, f"{TABLE} {options}").warnings


def test_weights_that_make_up_for_thinned_negatives(tmp_path):
    table, val = shop(60_000, bias=-3), shop(4000, seed=1, bias=-3)
    kept = (table["bought"] == 1) | (np.arange(60_000) % 10 == 0)
    table = {name: values[kept] for name, values in table.items()}
    write_splits(tmp_path, table | {"w": 10 - 9 * table["bought"]}, val | {"w": np.ones(4000)})
    assert not train(tmp_path, f"{ONE_EPOCH} --weight_column w").warnings


def test_ids_that_add_a_little_to_a_high_auc(tmp_path):
    def priced(rows, seed):
        rng = np.random.default_rng(seed)
        user, price = rng.integers(1500, size=rows), rng.normal(size=rows)
        return {
            "user_id": user,
            "price": price,
            "bought": coin(rng, 9 * price + 2 * (user % 2) - 1),
        }

    write_splits(tmp_path, priced(100_000, 0), priced(20_000, 1))
    run = train(tmp_path, ONE_EPOCH)
    assert run.summary["ids_worth"] < 0.008
    assert not run.warnings


def test_a_rare_label(tmp_path):
    write_splits(tmp_path, shop(bias=-8), shop(4000, seed=1, bias=-8))
    assert not train(tmp_path, f"{TABLE} --epochs 5").warnings


def test_click_logs_with_a_row_for_each_hashed_id(tmp_path):
    rows = (
        "100000,39060,17295,7424,20265,3,7122,1543,63,100000,100000,100000,10,2209,11938,155,4,"
        "976,14,100000,100000,100000,100000,12973,108,36"
    )
    for day, count in enumerate((100_000, 8000)):
        hotrow(tmp_path, f"generate npy --format npy --stem day_{day} --rows {count} --seed {day}")
    options = f"--in_memory_binary_criteo_path npy --num_embeddings_per_feature {rows} --adagrad"
    run = train(tmp_path, f"{options} {SMALL} --interaction_type dcn --dcn_low_rank_dim 8")
    assert run.summary["ids_worth"] > 0.05
    assert not run.warnings


def test_random_data(tmp_path):
    options = "--num_embeddings 10 --learning_rate 0.004 --limit_train_batches 200 --batch_size 64"
    run = train(tmp_path, f"{SMALL} {options}")
    assert not run.warnings
    assert run.summary["feature_worth"] is None


@needs_real_data
@pytest.mark.parametrize(
    "options",
    [REAL_CRITEO, f"{REAL_CRITEO} {REFERENCE} --adagrad", f"{REAL_ADULT} --label over_50k"],
)
def test_real_data(tmp_path, options):
    run = train(tmp_path, options)
    assert run.summary["ids_worth"] > 0.1
    assert not run.warnings


@needs_real_data
def test_but_not_real_data_without_adagrad(tmp_path):
    (warning,) = train(tmp_path, f"{REAL_CRITEO} {REFERENCE}").warnings
    assert "(add --adagrad)" in warning
