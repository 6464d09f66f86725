"""`train --init_from yesterday --train_data today`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from event_logs import KEYS, NEXT_ITEM, as_log, walks
from safetensors.numpy import load_file
from shop_days import DAY, FIRST, FIRST_SECOND, day, end_to_end, ids_with_rows, model_bytes
from tables import Folder, auc, coin

FIXTURES = Path(__file__).parents[1] / "fixtures/models"
STATE = ("optimizer-*", "id_counts*")


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("week"))
    for number in range(10):
        made.write(f"{number}.csv", day(number))
    made.train(FIRST, "0.csv 1.csv 2.csv 3.csv", "first")
    return made


@pytest.fixture
def shop(week, folder):
    shutil.copytree(week.path, folder.path, dirs_exist_ok=True)
    return folder


def update(folder, data, options="", start="first", run="next", **how):
    return folder.train(f"--init_from {start} --overwrite {options}", data, run, **how)


def auc_on(folder, number, run, label="clicked"):
    return auc(day(number)[label], folder.scores(f"{number}.csv", run, label))


def remove_state(model):
    files = [file for pattern in STATE for file in model.glob(pattern)]
    assert len(files) == 3
    for file in files:
        file.unlink()


@pytest.mark.parametrize("has_state", [True, False])
def test_updates_keep_up_with_training_from_scratch(shop, has_state):
    if not has_state:
        before = shop.scores("4.csv", "first")
        remove_state(shop.path / "first/model")
        assert shop.scores("4.csv", "first").tolist() == before.tolist()
    said = update(shop, "4.csv")
    assert ("estimates that state" in said) != has_state
    for number in (5, 6, 7):
        update(shop, f"{number}.csv", start="next")
    shop.train(FIRST, " ".join(f"{number}.csv" for number in range(8)), "scratch")
    frozen, updated, scratch = (auc_on(shop, 8, run) for run in ("first", "next", "scratch"))
    assert updated > max(frozen + 0.04, scratch - 0.015)
    assert shop.json("next/summary.json")["train_samples"] < 1500


def test_adagrad_goes_on_as_if_the_run_had_not_ended(shop):
    plain = "--val_fraction 0 --shuffle_training_set=false --id_statistics=false --min_count 1"
    first = f"{FIRST} {plain} --dropout 0 --average_weights=false"
    shop.train(f"{first} --epochs 2", "0.csv", "whole")
    shop.train(f"{first} --epochs 1", "0.csv", "half")
    update(shop, "0.csv", f"{plain} --average_weights=false --epochs 1", "half")
    whole, halves = shop.scores("1.csv", "whole"), shop.scores("1.csv", "next")
    np.testing.assert_allclose(halves, whole, atol=1e-6, equal_nan=False)
    assert np.abs(shop.scores("1.csv", "half") - whole).max() > 0.05


def test_scoring_reads_none_of_the_state_and_an_update_checks_it(shop):
    before = shop.scores("4.csv", "first")
    (shop.path / "first/model/id_counts.safetensors").write_bytes(b"damaged")
    assert shop.scores("4.csv", "first").tolist() == before.tolist()
    assert "id_counts.safetensors" in update(shop, "4.csv", status=1)
    shop.train(f"{FIRST} --save_update_state=false --epochs 1", "0.csv", "lean")
    assert not [name for name in shop.checksums("lean") if name.startswith(("optim", "id_co"))]


@pytest.mark.parametrize(("version", "model"), [("v2", "table"), ("v4", "model")])
def test_released_models_are_updated(folder, version, model):
    data = FIXTURES / version / ("val.csv" if version == "v2" else "table.csv")
    said = update(folder, data, "--accept_worse", FIXTURES / version / model)
    assert "estimates that state" in said
    assert "estimates that state" not in update(folder, data, start="next", run="again")


def test_a_released_model_with_statistics_and_several_tasks_is_updated(folder):
    saved = FIXTURES / "v5"
    rows = folder.rows(saved / "table.csv") * 10
    labels = {"clicked": [0, 1], "price": [2.5, 4.5], "orders": [0, 3], "kind": ["a", "c"]}
    table = {name: [row[name] for row in rows] for name in rows[0]}
    folder.write(
        "today.csv", table | {name: two * (len(rows) // 2) for name, two in labels.items()}
    )
    update(folder, "today.csv", "--accept_worse", saved / "model")
    assert "statistics.safetensors" in folder.checksums("next")


def test_the_saved_state_of_this_format_is_used(folder):
    saved = FIXTURES / "updatable"
    said = update(folder, saved / "today.csv", "--forget_after 1d", saved / "model")
    today = [row["item"] for row in folder.rows(saved / "today.csv")]
    assert "estimates" not in said
    assert ids_with_rows(folder, "next") == set(map(int, today))


def with_visitor(number, times, item=77_777):
    table = day(number)
    table["item"][:times] = [item] * times
    return table


def test_an_id_earns_its_row_across_days(shop):
    for number, has_row in ((4, False), (5, False), (6, True)):
        shop.write("today.csv", with_visitor(number, 2))
        update(shop, "today.csv", start="first" if number == 4 else "next")
        assert (77_777 in ids_with_rows(shop, "next")) == has_row


@pytest.mark.parametrize("start", ["", "--init_from first"])
def test_the_latest_rows_are_trained_on_in_the_end(shop, start):
    table = day(4)
    table["city"][-150:] = table["city"][:150] = ["Oslo"] * 150
    table["clicked"][-150:] = [1] * 150
    shop.write("late.csv", table)
    options = f"{start or FIRST} --accept_worse --id_statistics=false --overwrite"
    assert "A last pass" in shop.train(options, "late.csv", "all")
    assert "A last pass" not in shop.train(f"{options} --val_fraction 0.2", "late.csv", "most")
    assert shop.scores("5.csv", "all").mean() > shop.scores("5.csv", "most").mean() + 0.01


def test_rows_of_one_date_are_held_out_at_random(folder):
    for number in range(4):
        folder.write(
            f"{number}.csv", day(number) | {"at": [20240130 + number // 2 * 71 + number % 2] * 1500}
        )
    folder.train(FIRST, "0.csv 1.csv 2.csv", "first")
    assert "random ones" in update(folder, "3.csv", "--forget_after 3d")
    # January 30 is three days before February 2.
    assert ids_with_rows(folder, "next") == set(range(10, 70))


@pytest.mark.parametrize("bound", ["--forget_after 3d", "--fit shrink --memory_budget 64KiB"])
def test_ever_new_ids_stay_within_a_bound(folder, bound):
    options = f"{FIRST} --min_count 2 --id_statistics --epochs 2"
    sizes, tables = [], []
    for number in range(24):
        folder.write("today.csv", day(number, 1000, 100, 100))
        folder.train(
            f"{'--init_from run' if number else options} {bound} --overwrite --accept_worse",
            "today.csv",
        )
        sizes.append(model_bytes(folder, "run"))
        tables.append(folder.json("run/summary.json")["embedding_bytes"])
    assert max(tables[16:]) <= (1.03 * tables[10] if "forget" in bound else 64 << 10)
    kept = ids_with_rows(folder, "run")
    assert len(kept & set(range(2300, 2400))) > 80
    assert not kept & set(range(1000 if "forget" in bound else 200))
    if "forget" in bound:
        assert max(sizes[16:]) <= 1.05 * sizes[8]


def test_a_forgotten_id_is_unknown_and_a_reused_row_starts_afresh(shop):
    update(shop, "8.csv", "--forget_after 2d --learning_rate 0 --epochs 1")
    assert ids_with_rows(shop, "next") == set(range(80, 120))
    probe = {name: values[:1] * 3 for name, values in day(8).items()}
    shop.write("probe.csv", probe | {"item": [5, 999_999, 999_998]})
    assert len(set(shop.scores("probe.csv", "next"))) == 1
    name = "sparse_arch.embedding_bag_collection.embedding_bags.t_item.weight"
    old, new = (
        load_file(shop.path / run / "model/tables-00000.safetensors") for run in ("first", "next")
    )
    newcomers = new[f"{name}.rows"][new[f"{name}.row_ids"] > 1]
    assert len(newcomers) == 40
    assert (newcomers == newcomers[0]).all()
    assert not (old[f"{name}.rows"][old[f"{name}.row_ids"] > 1] == newcomers[0]).any()


@pytest.mark.parametrize("fault", ["one value", "can predict"])
def test_broken_labels_do_not_replace_the_model(shop, fault):
    table = day(4, 3000)
    shuffled = np.random.default_rng(0).permutation(table["clicked"]).tolist()
    shop.write("today.csv", table | {"clicked": [0] * 3000 if fault == "one value" else shuffled})
    assert fault in update(shop, "today.csv")
    assert shop.checksums("next") == shop.checksums("first")
    update(shop, "today.csv", "--accept_worse")
    assert shop.checksums("next") != shop.checksums("first")


def test_rows_that_come_again_cost_no_statistics(shop):
    def counted(run):
        return load_file(shop.path / run / "model/statistics.safetensors")["totals.0"]

    shop.train(f"{FIRST} --id_statistics --overwrite", "0.csv 1.csv 2.csv 3.csv", "first")
    assert "Give only new rows" in update(shop, "3.csv")
    assert shop.checksums("next") == shop.checksums("first")
    tail = {name: values[-200:] for name, values in day(3).items()}
    shop.write("overlap.csv", end_to_end([tail, day(4)]))
    assert "count twice" in update(shop, "overlap.csv")
    assert counted("next").reshape(-1, 3)[:, 0].sum() == 5 * 1500 + 200


def test_likely_slips_in_options_get_notes(shop):
    said = update(shop, "4.csv", "--ignore prise --forget_after 30")
    assert '--ignore has "prise"' in said
    assert "--forget_after is 30 seconds" in said


def test_a_stray_time_forgets_nothing(shop):
    table = day(4)
    table["at"][0] += 3000 * DAY
    shop.write("today.csv", table)
    update(shop, "today.csv", "--forget_after 1w")
    assert ids_with_rows(shop, "next") == set(range(80))
    said = update(shop, "4.csv", "--forget_after 1w --ignore at", status=2)
    assert "Give --time_column" in said


@pytest.mark.parametrize(
    "place",
    ["--nproc_per_node 2", "--nproc_per_node 3 --sharding row --fsdp", "--memory_budget 40KiB"],
)
def test_ranks_and_spilling_change_only_rounding(shop, place):
    options = "--forget_after 2d --features user,item,price,mood --epochs 1"
    update(shop, "5.csv", options, run="alone")
    update(shop, "5.csv", f"{options} {place}")
    for name in ("vocabularies", "id_counts"):
        file = f"{name}.safetensors"
        assert shop.checksums("next")[file] == shop.checksums("alone")[file]
    # That one's state lies in several files.
    for run in ("alone", "next"):
        update(shop, "6.csv", start=run, run=run)
    np.testing.assert_allclose(
        shop.scores("7.csv", "next"), shop.scores("7.csv", "alone"), atol=0.02, equal_nan=False
    )


@pytest.mark.parametrize("options", ["", "--label clicked,bought --forget_after 2d"])
def test_a_resumed_update_gives_the_same_model(shop, options):
    options += " --checkpoint_every 8 --keep_checkpoints 100"
    update(shop, "4.csv", options)
    whole = shop.checksums("next")
    for later in sorted((shop.path / "next/checkpoints").glob("step-*"))[1:]:
        shutil.rmtree(later)
    assert "Resuming after step 8" in update(shop, "4.csv", f"{options} --resume")
    assert shop.checksums("next") == whole


@pytest.mark.parametrize("fault", ["flipped", "rate"])
def test_a_worse_update_does_not_replace_the_model_unasked(shop, fault):
    table = day(3, rows=2900)
    flipped = table | {"clicked": [1 - label for label in table["clicked"]]}
    shop.write("today.csv", flipped if fault == "flipped" else table)
    options = f"--val_data 3.csv --test_data 3.csv {'--learning_rate 2' if fault == 'rate' else ''}"
    said = update(shop, "today.csv", options)
    summary = shop.json("next/summary.json")
    assert "validates worse" in said
    assert any("validates worse" in warning for warning in summary["warnings"])
    assert summary["kept_starting_model"]
    assert shop.checksums("next") == shop.checksums("first")
    for key in ("val_auroc", "start_val_auroc", "test_auroc"):
        assert summary[key] == pytest.approx(auc_on(shop, 3, "first"), abs=1e-5)

    assert "validates worse" in update(shop, "today.csv", f"{options} --accept_worse")
    assert auc_on(shop, 3, "next") < auc_on(shop, 3, "first") - 0.01


def test_labels_that_the_model_cannot_predict_get_a_warning(shop):
    table = day(4)
    shop.write("today.csv", table | {"clicked": table["clicked"][::-1]})
    assert "on its own validation rows" in update(shop, "today.csv")
    assert "on its own validation rows" not in update(shop, "4.csv")


STILL = "--learning_rate 0 --epochs 1 --accept_worse --val_fraction 0"
NETWORKS = [
    "",
    "--interaction_type original --dense_arch_layer_sizes 8 --over_arch_layer_sizes 16,1",
    "--interaction_type deepfm",
    "--dcn_low_rank_dim 0 --dcn_structure stacked",
]


@pytest.mark.parametrize("network", NETWORKS)
def test_new_features_and_labels_start_with_no_effect(shop, network):
    options = f"{FIRST} --epochs 1 --normalization none --id_statistics=false {network}"
    shop.train(options, "0.csv", "plain")
    said = update(
        shop, "0.csv", f"{STILL} --sparse mood --dense at --label bought,clicked", "plain"
    )
    assert 'adds the feature "mood"' in said
    assert 'adds the label "bought"' in said
    # A factorisation machine has no weight between a new vector and the logit.
    limit = 0.02 if "deepfm" in network else 1e-6
    np.testing.assert_allclose(
        shop.scores("1.csv", "next"), shop.scores("1.csv", "plain"), atol=limit, equal_nan=False
    )


@pytest.mark.parametrize("sharing", ["shared", "towers", "mmoe"])
@pytest.mark.parametrize("kept", ["bought", "bought,clicked"])
def test_the_labels_that_stay_keep_their_scores(shop, sharing, kept):
    options = FIRST.replace("clicked", "mood,clicked,bought")
    shop.train(
        f"{options} --multi_task {sharing} --epochs 1 --normalization none --id_statistics=false",
        "0.csv",
        "three",
    )
    said = update(shop, "0.csv", f"{STILL} --label {kept}", "three")
    assert 'drops the label "mood"' in said
    if (sharing, kept) == ("mmoe", "bought"):
        assert "start at random" in said
        return
    before, after = (shop.scores("1.csv", run, "bought") for run in ("three", "next"))
    np.testing.assert_allclose(after, before, atol=1e-6, equal_nan=False)


def test_added_columns_are_learned_and_dropped_ones_are_not_needed(shop):
    update(shop, "4.csv", run="same")
    update(shop, "4.csv", "--sparse mood --ignore city --label clicked,bought")
    assert auc_on(shop, 5, "next") > auc_on(shop, 5, "same") + 0.03
    assert auc_on(shop, 5, "next", "bought") > 0.85

    shop.write("5.csv", {name: values for name, values in day(5).items() if name != "city"})
    assert "--ignore" in update(shop, "5.csv", run="never", status=1)
    update(shop, "5.csv", start="next")
    assert 'the column "moood"' in update(shop, "4.csv", "--sparse moood", run="never", status=1)


def test_statistics_lose_only_what_is_dropped(shop):
    shop.train(f"{FIRST} --id_statistics --epochs 1", "0.csv 1.csv", "counted")
    update(shop, "2.csv", "--ignore user --val_fraction 0 --epochs 1", "counted")
    tensors = load_file(shop.path / "next/model/statistics.safetensors")
    assert "ids.user.values" not in tensors
    items = end_to_end(map(day, range(3)))["item"]
    counts = [0, 0] + [items.count(item) for item in tensors["ids.item.values"]]
    assert any(
        totals[:, 0].tolist() == counts for name, totals in tensors.items() if "totals" in name
    )


def test_rows_that_come_again_with_a_new_feature_do_not_see_their_labels(folder):
    rng = np.random.default_rng(0)
    user = rng.integers(1500, size=4000)
    folder.write(
        "train.csv",
        {
            "user_id": user,
            "x": rng.random(4000),
            "z": rng.random(4000),
            "clicked": coin(rng, 2.0 * (user % 2) - 1),
        },
    )
    folder.train("--label clicked --ignore z --id_statistics --epochs 1", run="first")
    assert "start afresh" in update(folder, "train.csv", "--dense z --epochs 1")


@pytest.mark.parametrize("shift", [-500, 9, 1e6])
def test_a_number_is_followed_beyond_its_range(shop, shift):
    def moved(number):
        table = day(number)
        band = [int(3 < price < 6) for price in table["price"]]
        return table | {"price": [price + shift for price in table["price"]], "clicked": band}

    shop.write("today.csv", moved(4))
    shop.write("tomorrow.csv", moved(5))
    assert 'The range of "price" grows' in update(shop, "today.csv")
    assert auc(moved(5)["clicked"], shop.scores("tomorrow.csv", "next")) > 0.95
    assert "range" not in update(shop, "tomorrow.csv", start="next")


def test_buckets_keep_their_meaning_when_lower_ones_are_added(shop):
    shop.train(
        f"{FIRST} --normalization none --id_statistics=false --epochs 3", "0.csv 1.csv", "plain"
    )
    table = day(2)
    table["price"][:300] = np.linspace(-1, 0.9, 300).tolist()
    shop.write("today.csv", table)
    update(shop, "today.csv", STILL, "plain")
    before, after = (shop.scores("1.csv", run) for run in ("plain", "next"))
    assert np.abs(after - before).mean() < 0.02


def test_a_next_item_update_trains_on_the_new_events_and_forgets_the_old(folder):
    def dated(log, number):
        return log | {"at": [FIRST_SECOND + number * DAY + at for at in log["at"]]}

    folder.write("train.csv", dated(walks(300), 0))
    folder.train(f"{NEXT_ITEM} --epochs 10", run="first")
    later = {f"v{user}": ["i5", "i6", "fresh", "i9"] for user in range(100)}
    folder.write("today.csv", dated(as_log(later), 5))
    update(folder, "today.csv", "--epochs 1")
    assert folder.json("next/summary.json")["train_samples"] == 100

    update(folder, "today.csv", "--forget_after 2d --epochs 10")
    folder.run("recommend --model next --exclude_seen=false --output top.csv")
    assert {row["user"] for row in folder.rows("top.csv")} == later.keys()
    assert {row["item"] for row in folder.rows("top.csv")} == {"i5", "i6", "fresh", "i9"}


def test_a_rankers_histories_are_forgotten_with_their_users(folder):
    def of_users(number):
        table = day(number)
        return table | {"user": [f"{user}-{number}" for user in table["user"]]}

    folder.write("train.csv", of_users(0))
    folder.train(
        f"{FIRST} {KEYS} --history 5 --epochs 1".replace("--time_column at", "", 1), run="first"
    )
    folder.write("today.csv", of_users(9))
    for options, users in (("", 120), ("--forget_after 1w", 60)):
        update(folder, "today.csv", f"--accept_worse {options}")
        events = load_file(folder.path / "next/model/events.safetensors")["events"]
        assert users - 5 < len(set(events[:, 0])) <= users
    assert "a history has its values" in update(folder, "today.csv", "--ignore item", status=2)
