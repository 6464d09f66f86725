"""Scoring and warm starts name the columns that are unlike the training data's, and no others."""

import json
import re
import shutil
import unicodedata

import hotrow as package
import numpy as np
import pandas as pd
import pytest
from planted import HOTROW, SMALL, coin, hotrow, train

OPTIONS = f"--label bought {SMALL} --batch_size 256 --epochs 1 --feature_worth=false"
CITIES = np.array(["Oslo", "São Paulo", "New York", "Zürich", "McAllen"])
DAY = np.timedelta64(1, "D")


def orders(rows, seed):
    """Users have a long tail, so many of them are unknown even in sound data."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(99)
    price = rng.lognormal(3, 1, rows).round(2)
    return pd.DataFrame(
        {
            "user_id": rng.zipf(1.25, rows) % 10**6,
            "item_id": fixed.integers(2**60, 2**63 - 1, 300)[rng.integers(300, size=rows)],
            "shop_id": fixed.integers(2**27, 2**31, 100)[rng.integers(100, size=rows)],
            "offer": rng.integers(400, size=rows) * 3,
            "city": rng.choice(CITIES, rows),
            "zip": rng.choice(["01234", "02139", "00501"], rows),
            "tags": ["|".join(rng.choice(["new", "sale", "gift"], 2)) for _ in range(rows)],
            "price": price,
            "heat": rng.uniform(-10, 35, rows).round(1),
            "age": np.where(rng.random(rows) < 0.4, np.nan, rng.integers(18, 80, rows)),
            "at": np.datetime64("2024-03-01") + rng.integers(30 * 86400, size=rows).astype("m8[s]"),
            "bought": coin(rng, 3 - np.log(price)),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unlike")
    orders(12_000, 0).to_csv(directory / "train.csv", index=False)
    orders(3000, 1).to_csv(directory / "val.csv", index=False)
    assert not train(directory, f"--train_data train.csv --val_data val.csv {OPTIONS}").warnings
    return directory


def warnings_of(folder, table, command="predict --output s.csv", model="run", name="new.csv"):
    if name.endswith(".csv"):
        table.to_csv(folder / name, index=False)
    else:
        table.to_parquet(folder / name)
    said = hotrow(folder, f"{command} --overwrite --model {model} --data {name}")
    return [line for line in said.splitlines() if line.startswith("Warning: ")]


def named(warning):
    return re.findall(r'(?:: |\), |(?<="), )"(\w+)"(?= \(|,|\.)', warning)


def in_some(values, changed, share):
    return values.where(np.arange(len(values)) >= share * len(values), changed)


FAULTS = {
    "all null": ("price", lambda v: v * np.nan, "missing: ", "100% of rows, against 0%"),
    "a third null": ("city", lambda v: in_some(v, None, 0.3), "missing: ", "30% of rows"),
    "no lists": ("tags", lambda v: None, "missing: ", "100% of rows"),
    "filled in": ("age", lambda v: v.fillna(0), "filled in", "never missing"),
    "new users": ("user_id", lambda v: v + 10**6, "are new", "100% of values"),
    "new numbers": ("offer", lambda v: v + 1, "are new", "100% of values, against 0%"),
    "a new city": ("city", lambda v: in_some(v, "Lima", 0.3), "are new", 'such as "Lima"'),
    "case": ("city", lambda v: v.replace("McAllen", "mcallen"), "spelt", '"mcallen" for "McAllen"'),
    "rare case": ("city", lambda v: in_some(v, "OSLO", 0.01), "spelt", "1% of values"),
    "accent's case": ("city", lambda v: in_some(v, "ZÜRICH", 0.05), "spelt", r"Z\u00dcRICH"),
    "space": ("city", lambda v: v.str.replace("w Y", "w\xa0Y"), "spelt", r"New\xa0York"),
    "accent": (
        "city",
        lambda v: in_some(v, unicodedata.normalize("NFD", "São Paulo"), 0.03),
        "spelt",
        r'"Sa\u0303o Paulo" for "S\u00e3o Paulo"',
    ),
    "item's case": ("tags", lambda v: v.str.replace("sale", "Sale"), "spelt", '"Sale" for "sale"'),
    "zeros": ("zip", lambda v: v.replace("01234", "1234"), "spelt", '"1234" for "01234"'),
    "doubles": ("item_id", lambda v: v.astype(float), "floats", "e+18"),
    "cents": ("price", lambda v: v * 100, "another unit", "100 times larger"),
    "thousands": ("price", lambda v: v / 1000, "another unit", "1000 times smaller"),
    "fahrenheit": ("heat", lambda v: v * 1.8 + 32, "beyond", "95 where training had -10 to 35"),
    "a code": ("heat", lambda v: in_some(v, -999, 0.1), "beyond", "10% of values"),
    "a code below prices": ("price", lambda v: in_some(v, -1, 0.08), "beyond", "such as -1 where"),
    "no prices": ("price", lambda v: 0, "beyond", "100% of values"),
    "seconds of a day": (
        "at",
        lambda v: 3600,
        "times lie far",
        "1970-01-01 where training had 2024-03",
    ),
    "years on": ("at", lambda v: v + 1000 * DAY, "times lie far", "such as 2026-12-2"),
}


def with_fault(fault, rows=5000):
    column, change, *_ = FAULTS[fault]
    table = orders(rows, 2)
    return table.assign(**{column: change(table[column])})


@pytest.mark.parametrize("fault", FAULTS)
def test_predict_names_the_column_an_example_and_the_cause(folder, fault):
    column, _, cause, figures = FAULTS[fault]
    (warning,) = warnings_of(folder, with_fault(fault))
    assert named(warning) == [column]
    assert cause in warning
    assert figures in warning


@pytest.mark.parametrize("fault", ["all null", "new users", "case", "cents", "years on"])
def test_eval_python_and_a_warm_start_say_the_same(folder, fault):
    column, _, cause, _ = FAULTS[fault]
    table = with_fault(fault)
    (warning,) = warnings_of(folder, table, "eval")
    assert named(warning) == [column]
    with pytest.warns(package.RunWarning, match=f'"{column}"') as raised:
        package.load(folder / "run", verbose=False, device="cpu").predict_proba(table)
    assert cause in str(raised[0].message)
    warm = train(folder, f"--train_data new.csv {OPTIONS} --init_from run --overwrite", "warm")
    assert named(warm.warning(cause)) == [column]


def test_parquets_own_types(folder):
    table = orders(5000, 2)
    table["shop_id"] = table["shop_id"].astype(np.float32)
    table["tags"] = table["tags"].str.upper().str.split("|")
    rounded, respelled = warnings_of(folder, table, name="new.parquet")
    assert (named(rounded), named(respelled)) == (["shop_id"], ["tags"])
    assert "floats" in rounded


@pytest.mark.parametrize("rows", [1, 10, 100, 30_000])
def test_sound_data_of_the_next_months_is_quiet(folder, rows):
    table = orders(rows, 3)
    assert not warnings_of(folder, table.assign(at=table["at"] + 90 * DAY))


def test_one_request_of_a_new_user_is_quiet(folder):
    table = orders(300, 3).assign(user_id=10**7, age=30, heat=0.5, city="Oslo")
    assert not warnings_of(folder, table)


def test_a_warm_start_on_sound_data_is_quiet(folder):
    orders(5000, 3).to_csv(folder / "next.csv", index=False)
    assert not train(folder, f"--train_data next.csv {OPTIONS} --init_from run", "next").warnings


def test_the_saved_rates_are_those_of_the_validation_rows(folder):
    usual = json.loads((folder / "run/model/manifest.json").read_text())["usual_values"]
    seen, val = orders(12_000, 0)["user_id"].value_counts(), orders(3000, 1)
    assert usual["user_id"]["rows"] == 3000
    assert usual["user_id"]["unknown"] == pytest.approx(
        1 - val["user_id"].isin(seen.index[seen >= 5]).mean()
    )
    assert usual["age"]["missing"] == pytest.approx(val["age"].isna().mean())
    # The logarithms are rough, within 0.05.
    assert usual["price"]["log_mean"] == pytest.approx(np.log2(val["price"]).mean(), abs=0.05)
    assert usual["price"]["log_spread"] == pytest.approx(np.log2(val["price"]).std(), abs=0.05)


def test_a_fault_at_the_end_of_a_long_file_with_bad_rows(folder):
    table = orders(60_000, 4).astype({"heat": object})
    table.loc[59_000:, "city"] = "OSLO"
    table.loc[::7, ["heat", "city"]] = ["warm", "skipped"]
    (warning,) = warnings_of(folder, table, "predict --output s.csv --skip_bad_rows")
    assert '2% of values, such as "OSLO" for "Oslo"' in warning


def test_every_column_is_named(folder):
    columns = ["user_id", "city", "zip", "price", "heat"]
    (warning,) = warnings_of(folder, orders(500, 2).assign(**dict.fromkeys(columns)))
    assert named(warning) == columns


def test_a_model_that_held_no_rows_out(folder):
    train(folder, f"--train_data train.csv {OPTIONS} --val_fraction 0 --min_count 1", "whole")
    assert not warnings_of(folder, orders(5000, 2), model="whole")
    (warning,) = warnings_of(folder, with_fault("new users"), model="whole")
    assert named(warning) == ["user_id"]


def test_short_codes_whose_case_matters_are_no_misspellings(tmp_path):
    def coded(rows, seed):
        letters = np.array(list("abcdefghijklmABCDEFGHIJKLM"))
        ranks = np.random.default_rng(seed).zipf(1.1, rows) * 7919 % 26**3
        codes = ["".join(letters[[rank % 26, rank // 26 % 26, rank // 676]]) for rank in ranks]
        return orders(rows, seed)[["price", "bought"]].assign(code=codes)

    coded(30_000, 0).to_csv(tmp_path / "train.csv", index=False)
    train(tmp_path, f"--train_data train.csv {OPTIONS}")
    assert not warnings_of(tmp_path, coded(5000, 1))


def test_a_released_model_is_judged_without_rates(tmp_path):
    fixtures = HOTROW.parents[1] / "tests/fixtures/models/v2"
    shutil.copytree(fixtures / "table", tmp_path / "run")
    table = pd.concat([pd.read_csv(fixtures / "val.csv", dtype=str)] * 10)
    assert not warnings_of(tmp_path, table)
    for value, cause in (("Atlantis", "are new"), (None, "missing")):
        (warning,) = warnings_of(tmp_path, table.assign(city=value))
        assert named(warning) == ["city"]
        assert cause in warning


def test_criteos_ids_are_watched_too(tmp_path):
    for name, rows in (("train", 12_000), ("new", 3000)):
        hotrow(tmp_path, f"generate {name}.tsv --rows {rows} --seed {rows}")
    train(tmp_path, f"--train_data train.tsv --val_fraction 0.2 {SMALL} --feature_worth=false")
    assert "Warning" not in hotrow(tmp_path, "eval --model run --data new.tsv")
    table = pd.read_csv(tmp_path / "new.tsv", sep="\t", header=None, dtype=str)
    table[14 + 5] = "0000beef"
    table.to_csv(tmp_path / "new.tsv", sep="\t", header=False, index=False)
    said = hotrow(tmp_path, "eval --model run --data new.tsv")
    assert '"cat_5" (100% of values, against 0% in training, such as "0000beef").' in said


@pytest.mark.parametrize("before", [0.0, np.nan])
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_warm_start_learns_from_a_number_that_never_varied_before(tmp_path, before, ranks):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"discount": rng.random(4000), "city": rng.choice(CITIES, 4000)})
    table["bought"] = coin(rng, 8 * (table["discount"] - 0.5))
    table.assign(discount=before).to_csv(tmp_path / "monday.csv", index=False)
    table.to_csv(tmp_path / "tuesday.csv", index=False)
    options = f"--label bought --dense discount --epochs 3 --nproc_per_node {ranks}"
    train(tmp_path, f"--train_data monday.csv {options}", "monday")
    fresh = train(tmp_path, f"--train_data tuesday.csv {options}", "fresh")
    warm = train(tmp_path, f"--train_data tuesday.csv {options} --init_from monday")
    assert warm.summary["val_auroc"] > fresh.summary["val_auroc"] - 0.02 > 0.8
    assert '"discount" never varied' in warm.said
    assert not warm.warnings
