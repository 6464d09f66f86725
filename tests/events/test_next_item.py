"""Next-item models through the command: training, the metrics and `recommend`."""

import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from event_logs import (
    ITEMS,
    KEYS,
    NEXT_ITEM,
    as_log,
    histories_of,
    impressions,
    item_table,
    user_table,
    walks,
    write_shuffled,
)
from tables import Folder, rows_of


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("trained"))
    folder.log = walks(600)
    folder.write("train.csv", folder.log)
    folder.said = folder.train(f"{NEXT_ITEM} --epochs 12")
    return folder


def recommend(folder, options="", run="run", key="user"):
    folder.said = folder.run(f"recommend --model {run} --output top.csv --overwrite {options}")
    found = {}
    for row in folder.rows("top.csv"):
        found.setdefault(row[key], []).append(row)
    for rows in found.values():
        assert [int(row["rank"]) for row in rows] == list(range(1, len(rows) + 1))
        assert all(np.diff([float(row["score"]) for row in rows]) <= 0)
    return found


def items_in(rows, column="item"):
    return [row[column] for row in rows]


def evaluate(folder, data, run="run"):
    folder.run(f"eval --model {run} --data {data} --output metrics.json --overwrite")
    return folder.json("metrics.json")


@pytest.mark.parametrize(
    "options",
    [
        "--encoder hstu",
        "--encoder sasrec --precision bf16",
        "--encoder two_tower",
        "--num_candidates 32 --attention_heads 2",
    ],
)
def test_each_encoder_and_loss_learns_the_walk(folder, options):
    folder.write("train.csv", walks(600))
    folder.write("new.csv", walks(200, seed=1, first_user=600))
    said = folder.train(f"{NEXT_ITEM} --epochs 12 {options}", device="--device cpu --threads 1")
    metrics = evaluate(folder, "new.csv")

    assert metrics["hr@10"] > 0.85
    assert metrics["popular_hr@10"] < 0.2
    assert "The most popular items" in said


def test_the_metrics_are_those_of_the_recommendations(trained):
    histories = histories_of(walks(150, seed=1, first_user=600))
    trained.write("whole.csv", as_log(histories))
    trained.write("earlier.csv", as_log({user: own[:-1] for user, own in histories.items()}))
    metrics = evaluate(trained, "whole.csv")
    found = recommend(trained, f"--data earlier.csv --top {ITEMS}")

    ranks = np.array([items_in(found[user]).index(own[-1]) + 1 for user, own in histories.items()])
    assert metrics["hr@10"] == pytest.approx(np.mean(ranks <= 10))
    assert metrics["ndcg@10"] == pytest.approx(np.mean((ranks <= 10) / np.log2(ranks + 1)))
    assert metrics["mrr"] == pytest.approx(np.mean(1 / ranks))
    shown = {item for rows in found.values() for item in items_in(rows[:10])}
    assert metrics["coverage@10"] == pytest.approx(len(shown) / ITEMS)


def test_saved_histories_give_what_the_log_gives(trained):
    saved, given = recommend(trained), recommend(trained, "--data train.csv")
    histories = histories_of(trained.log)

    assert {user: items_in(rows) for user, rows in saved.items()} == {
        user: items_in(rows) for user, rows in given.items()
    }
    assert list(given) == list(histories)
    assert not any(set(items_in(saved[user])) & set(own) for user, own in histories.items())
    with_seen = recommend(trained, f"--exclude_seen=false --top {ITEMS}")
    assert {len(rows) for rows in with_seen.values()} == {ITEMS}


def test_users_with_no_history_get_popular_items_that_are_marked(trained):
    trained.write("users.csv", {"user": ["nobody", "u1"]})
    found = recommend(trained, "--data users.csv --top 5")

    counts = Counter(item for own in histories_of(trained.log).values() for item in own)
    assert [counts[item] for item in items_in(found["nobody"])] == sorted(counts.values())[:-6:-1]
    assert {row["source"] for row in found["nobody"]} == {"popular"}
    assert {row["source"] for row in found["u1"]} == {"history"}
    assert "1 of the 2 users have no history" in trained.said


def test_later_events_add_to_a_saved_history(trained):
    trained.write("users.csv", {"user": ["u1"]})
    trained.write("later.csv", {"user": ["u1"], "item": ["i77"], "at": [99]})
    trained.write("whole.csv", as_log({"u1": [*histories_of(trained.log)["u1"], "i77"]}))

    found = recommend(trained, "--data users.csv --events later.csv")

    assert found == recommend(trained, "--data whole.csv")
    assert "i78" in items_in(found["u1"])


def test_allowed_items_keep_their_order(trained):
    allowed = [f"i{item}" for item in range(0, ITEMS, 7)]
    trained.write("allowed.csv", {"item": [*allowed, "gone"]})
    every = recommend(trained, f"--top {ITEMS}")
    some = recommend(trained, "--top 4 --allowed_items allowed.csv")

    for user, rows in every.items():
        assert items_in(some[user]) == [item for item in items_in(rows) if item in allowed][:4]
    assert '"gone"' in trained.said


def test_similar_items_are_the_nearest_exported_vectors(trained):
    trained.run("export --model run --output encoder.onnx --overwrite", device="")
    table = pq.read_table(trained.path / "encoder.onnx.items.parquet").to_pydict()
    vectors = np.array(table["vector"])
    cosines = vectors @ vectors.T - 9 * np.eye(ITEMS)

    found = recommend(trained, "--similar_items --top 3", key="item")

    for item, row in zip(table["item"], cosines, strict=True):
        assert items_in(found[item], "similar_item") == [
            table["item"][i] for i in np.argsort(-row)[:3]
        ]


def test_a_ranker_orders_the_candidates_by_its_own_scores(trained):
    trained.write("shown.csv", impressions(200))
    trained.train(f"--label clicked {KEYS} --history 6 --epochs 2", data="shown.csv", run="ranker")
    trained.write("users.csv", {"user": ["u1", "u2", "u3"]})
    candidates = recommend(trained, "--data users.csv --top 60")
    reranked = recommend(trained, "--data users.csv --top 5 --ranker ranker --candidates 60")

    for user, rows in candidates.items():
        trained.write("pairs.csv", {"user": [user] * 60, "item": items_in(rows)})
        scores = dict(zip(items_in(rows), trained.scores("pairs.csv", "ranker"), strict=True))
        got = [float(row["score"]) for row in reranked[user]]
        assert got == pytest.approx(sorted(scores.values())[:-6:-1], rel=1e-4)
        assert got == pytest.approx([scores[item] for item in items_in(reranked[user])], rel=1e-4)


def test_a_ranker_of_other_items_and_events_on_another_clock_are_named(trained):
    log = impressions(20)
    trained.write("other.csv", log | {"item": [f"x{item}" for item in log["item"]]})
    trained.train(f"--label clicked {KEYS} --epochs 1", data="other.csv", run="other")
    trained.write("restarted.csv", as_log({"u1": ["i3"]}))
    recommend(trained, "--ranker other --events restarted.csv")

    assert "for 100% of the candidates" in trained.said
    assert "come before their last saved event" in trained.said


def test_an_item_with_no_events_is_found_by_its_features(folder):
    folder.write("train.csv", walks(600))
    folder.write("users.csv", user_table(600))
    table = item_table(ITEMS + 60)
    pq.write_table(
        pa.table(rows_of(table, [*range(ITEMS), ITEMS + 20])), folder.path / "items.parquet"
    )
    pq.write_table(pa.table(rows_of(table, [ITEMS + 50])), folder.path / "later.parquet")
    sides = "--item_data items.parquet --user_data users.csv"
    folder.train(f"{NEXT_ITEM} --encoder two_tower {sides} --epochs 12")
    folder.write("new.csv", as_log({"a": ["i17", "i18", "i19"], "b": ["i47", "i48", "i49"]}))

    found = recommend(folder, "--data new.csv --top 6 --item_data later.parquet")

    assert f"i{ITEMS + 20}" in items_in(found["a"])
    assert f"i{ITEMS + 50}" in items_in(found["b"])


def test_the_order_of_rows_and_files_changes_no_bit(folder):
    log = walks(100)
    folder.write("train.csv", log)
    folder.train(f"{NEXT_ITEM} --epochs 2")
    folder.train(f"{NEXT_ITEM} --epochs 2", data=write_shuffled(folder, log), run="mixed")

    assert folder.checksums() == folder.checksums("mixed")


@pytest.mark.parametrize(
    "options", ["--sharding row", "--sharding replicate", "--num_candidates 32"]
)
def test_ranks_change_only_the_rounding(folder, options):
    folder.write("train.csv", walks(101))
    common = f"{NEXT_ITEM} --epochs 2 --optimizer sgd --learning_rate 0.01 {options}"
    folder.train(f"{common} --batch_size 16")
    folder.train(f"{common} --batch_size 8 --nproc_per_node 2", run="ranks")

    one, two = (folder.json(f"{run}/summary.json") for run in ("run", "ranks"))
    assert two["train_loss"] == pytest.approx(one["train_loss"], rel=1e-4)
    for name in ("val_samples", "val_mrr", "val_coverage@10", "val_popular_mrr"):
        assert two[name] == pytest.approx(one[name], rel=0.02)


def test_a_resumed_run_ends_with_the_same_bits(folder):
    folder.write("train.csv", walks(100))
    common = f"{NEXT_ITEM} --epochs 3 --num_candidates 32 --batch_size 10 --checkpoint_every 7"
    folder.train(common)
    shutil.copytree(folder.path / "run", folder.path / "again")
    shutil.rmtree(folder.path / "again/model")
    said = folder.train(f"{common} --resume", run="again")

    assert "Resuming" in said
    assert folder.checksums() == folder.checksums("again")


def test_a_run_that_has_halved_its_rate_resumes_with_the_same_bits(folder):
    folder.write("train.csv", walks(40))
    common = f"{NEXT_ITEM} --batch_size 10 --checkpoint_every 3 --keep_checkpoints 1000"
    assert "the learning rate is now 0.0005" in folder.train(common)
    shutil.copytree(folder.path / "run", folder.path / "again")
    for path in (folder.path / "again/model", *sorted(folder.path.glob("again/*/step-*"))[-3:]):
        shutil.rmtree(path)
    folder.train(f"{common} --resume", run="again")

    assert (
        folder.json("again/summary.json")["train_loss"]
        == folder.json("run/summary.json")["train_loss"]
    )


def test_spilling_changes_no_bit(folder):
    rng = np.random.default_rng(0)
    items = rng.integers(60_000, size=(4000, 8))
    folder.write("train.csv", as_log({f"u{user}": own.tolist() for user, own in enumerate(items)}))
    common = f"{NEXT_ITEM} --epochs 1 --batch_size 16 --num_candidates 64"
    folder.train(common)
    folder.train(f"{common} --memory_budget 2MiB --fit spill", run="spilled")

    assert folder.json("spilled/summary.json")["spill"]["written_rows"] > 0
    assert recommend(folder, "--top 2") == recommend(folder, "--top 2", "spilled")


def test_an_update_learns_new_items_and_keeps_old_users(trained):
    later = {f"v{user}": ["i5", "i6", "fresh", "i9"] for user in range(200)}
    trained.write("later.csv", as_log(later))
    trained.train("--init_from run --epochs 8", data="later.csv", run="updated")
    trained.write("ask.csv", as_log({"a": ["i5", "i6"]}))

    assert items_in(recommend(trained, "--data ask.csv", "updated")["a"])[0] == "fresh"
    assert {"u1", "v1"} < recommend(trained, run="updated").keys()


def test_plan_and_report_know_the_task(trained):
    assert "It fits" in trained.run(f"plan --train_data train.csv {NEXT_ITEM}")
    trained.run("report run --output report.html", device="")
    assert "NDCG@10" in (trained.path / "report.html").read_text()


def test_one_long_history_and_one_common_item_cost_their_share(folder):
    """The batch's memory follows --history, and the common item takes few of the candidates."""
    rng = np.random.default_rng(0)
    heavy = [
        f"i{item}" if item < ITEMS else "common" for item in rng.integers(2 * ITEMS, size=30_000)
    ]
    bytes_needed = []
    for run, more in (("plain", {}), ("heavy", {"robot": heavy})):
        folder.write("train.csv", as_log(histories_of(walks(300)) | more))
        folder.train(f"{NEXT_ITEM} --epochs 1 --batch_size 32 --num_candidates 32", run=run)
        bytes_needed.append(folder.json(f"{run}/summary.json")["activation_bytes"])

    assert bytes_needed[1] < 1.5 * bytes_needed[0]
    assert len(recommend(folder, "--exclude_seen=false", "heavy")["robot"]) == 10


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (
            {},
            "--user_column user --item_column item",
            "does not take it from the order of the rows",
        ),
        ({"at": [5] * 4}, KEYS, "so they have no order"),
        ({"user": list("abcd")}, KEYS, "no user has more than one event"),
        ({}, f"{KEYS} --label at", "Leave out --label"),
        ({}, f"{KEYS} --attention_heads 5", "--attention_heads"),
    ],
)
def test_bad_input_names_its_cause(folder, log, options, message):
    folder.write("train.csv", as_log({"a": ["i1", "i2", "i3", "i4"]}) | log)

    assert message in folder.train(f"--task next_item {options}", status=(1, 2))


def test_each_kind_of_model_names_its_own_command(trained):
    said = trained.run("predict --model run --data train.csv --output s.csv", status=2)
    assert "hotrow recommend" in said
