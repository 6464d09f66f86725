"""Rankers with histories and side tables, through the command."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from event_logs import KEYS, impressions, item_table, user_table, write_shuffled
from tables import Folder, auc, rows_of

RANKER = f"--label clicked {KEYS} --history 6"
SIDES = "--item_data items.parquet --user_data users.csv"


def write_sides(folder):
    pq.write_table(pa.table(item_table()), folder.path / "items.parquet")
    folder.write("users.csv", user_table(700))


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("ranker"))
    folder.log, folder.new = impressions(500), impressions(100, seed=1, first_user=500)
    folder.write("train.csv", folder.log)
    folder.write("new.csv", folder.new)
    write_sides(folder)
    folder.said = folder.train(f"{RANKER} {SIDES} --epochs 6")
    # Scoring must not need them.
    (folder.path / "items.parquet").unlink()
    (folder.path / "users.csv").unlink()
    return folder


def scores(folder, table, options=""):
    folder.write("rows.csv", table)
    return folder.scores(f"rows.csv {options}")


def asking(users, items, **more):
    return {"user": users, "item": items, **more}


def test_a_history_tells_what_a_new_user_likes(ranker):
    with_events = ranker.scores("new.csv --events new.csv")
    without = scores(ranker, {name: ranker.new[name] for name in ("user", "item", "at")})

    assert auc(ranker.new["clicked"], with_events) > 0.78
    assert auc(ranker.new["clicked"], without) < 0.6


def test_a_row_gets_the_last_strictly_earlier_clicks(ranker):
    """A stranger who is given just those events scores the same."""
    strangers = {**ranker.new, "user": [f"x{user}" for user in ranker.new["user"]]}
    ranker.write("events.csv", strangers)
    got = scores(ranker, strangers, "--events events.csv")

    log = list(zip(*strangers.values(), strict=True))
    events, rows = [], []
    for row, (user, item, at, _) in enumerate(log[:480]):
        earlier = [(i, t) for u, i, t, clicked in log if u == user and t < at and clicked]
        # Which of two events of one time is cut off is arbitrary.
        if len(earlier) <= 6 or earlier[-7][1] != earlier[-6][1]:
            events += [(f"row{row}", *event) for event in earlier[-6:]]
            rows.append((f"row{row}", item, row))
    ranker.write(
        "own.csv", dict(zip(("user", "item", "at"), zip(*events, strict=True), strict=True))
    )
    users, items, places = zip(*rows, strict=True)
    want = scores(ranker, asking(users, items), "--events own.csv")

    assert len(rows) > 400
    np.testing.assert_allclose(got[list(places)], want, rtol=1e-4, equal_nan=False)


def test_changing_later_events_changes_no_earlier_row(ranker):
    is_late = np.array(ranker.new["at"]) >= 6
    changed = {**ranker.new, "clicked": (np.array(ranker.new["clicked"]) ^ is_late).tolist()}
    ranker.write("changed.csv", changed)
    before = ranker.scores("new.csv --events new.csv")
    after = ranker.scores("new.csv --events changed.csv")

    is_safe = np.array(ranker.new["at"]) <= 6
    np.testing.assert_allclose(before[is_safe], after[is_safe], rtol=1e-5, equal_nan=False)
    assert np.mean(np.abs(before - after)[~is_safe] > 1e-4) > 0.9


def test_a_user_and_an_item_are_enough_to_score(ranker):
    users, items = ["u3", "u4", "u5"] * 3, [f"i{item}" for item in range(9)]
    latest = scores(ranker, asking(users, items))

    np.testing.assert_array_equal(latest, scores(ranker, asking(users, items, at=[99] * 9)))
    assert np.abs(latest - scores(ranker, asking(users, items, at=[0] * 9))).min() > 1e-4


def test_the_order_of_rows_and_files_changes_no_history(folder):
    log = impressions(60)
    folder.write("train.csv", log)
    folder.train(f"{RANKER} --epochs 1")
    folder.train(f"{RANKER} --epochs 1", data=write_shuffled(folder, log), run="mixed")

    name = "events.safetensors"
    assert folder.checksums()[name] == folder.checksums("mixed")[name]


def test_a_ready_made_history_shares_the_items_table(folder):
    def with_lists(log):
        clicks, lists = {}, []
        for user, item, clicked in zip(log["user"], log["item"], log["clicked"], strict=True):
            lists.append(clicks.setdefault(user, []).copy())
            clicks[user] += [item] * clicked
        return {"item": log["item"], "liked": lists, "clicked": log["clicked"]}

    new = with_lists(impressions(100, seed=1))
    folder.write("train.csv", with_lists(impressions(500)))
    folder.train("--label clicked --history_of liked=item --epochs 6")

    assert auc(new["clicked"], scores(folder, new)) > 0.8
    tables = (folder.path / "run/model/tables-00000.safetensors").read_bytes()
    assert b"t_item." in tables
    assert b"t_liked." not in tables


def test_side_tables_are_saved_and_can_be_added_to(ranker):
    table = item_table()
    # Two items that the model never met get the features of a third.
    copies = {**rows_of(table, [50, 50]), "item": ["new1", "new2"]}
    pq.write_table(pa.table(copies), ranker.path / "more.parquet")
    rows = asking(["u1"] * 4, ["new1", "new2", "i50", "i51"])

    before, after = scores(ranker, rows), scores(ranker, rows, "--item_data more.parquet")

    assert ranker.roles()["place"] == "vector"
    assert len(set(before)) == 3
    np.testing.assert_allclose(after, before[[2, 2, 2, 3]], rtol=1e-5, equal_nan=False)


def test_a_side_tables_column_in_the_scored_rows_gets_a_note(ranker):
    ranker.write("own.csv", asking(["u1"], ["i1"], age=[99]))
    said = ranker.run("predict --model run --data own.csv --output s.csv --overwrite")

    assert 'column "age" is not read' in said


def test_a_list_of_floats_is_a_feature(folder):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3000, 8)).round(4)
    labels = (vectors[:, 2] - vectors[:, 5] > 0).astype(int).tolist()
    table = {"text": vectors.tolist(), "clicked": labels}
    pq.write_table(pa.table(rows_of(table, range(2500))), folder.path / "train.parquet")
    folder.train("--label clicked --epochs 4", data="train.parquet")
    new = rows_of(table, range(2500, 3000))

    assert auc(new["clicked"], scores(folder, new)) > 0.97
    folder.write("short.csv", {"text": [[0.5, 1.5]]})
    said = folder.run("predict --model run --data short.csv --output s.csv", status=1)
    assert "short.csv: line 2" in said
    assert "8" in said


@pytest.mark.parametrize(
    "options",
    ["--nproc_per_node 2 --batch_size 32", "--nproc_per_node 2 --batch_size 32 --sharding row"],
)
def test_ranks_change_only_the_rounding(folder, options):
    folder.write("train.csv", impressions(40))
    write_sides(folder)
    common = f"{RANKER} {SIDES} --epochs 1 --optimizer sgd --learning_rate 0.05"
    folder.train(f"{common} --batch_size 64")
    folder.train(f"{common} {options}", run="ranks")

    np.testing.assert_allclose(
        folder.scores("train.csv", "ranks"), folder.scores("train.csv"), rtol=2e-3, equal_nan=False
    )


@pytest.mark.parametrize("features", ["user,item", "genre --item_data items.parquet"])
def test_a_run_with_named_features_resumes_with_the_same_bits(folder, features):
    folder.write("train.csv", impressions(40))
    write_sides(folder)
    common = f"{RANKER} --features {features} --epochs 2 --batch_size 32 --checkpoint_every 10"
    folder.train(common)
    shutil.copytree(folder.path / "run", folder.path / "again")
    for path in (folder.path / "again/model", *sorted(folder.path.glob("again/*/step-*"))[-2:]):
        shutil.rmtree(path)

    assert "Resuming" in folder.train(f"{common} --resume", run="again")
    assert folder.checksums() == folder.checksums("again")


def test_an_update_keeps_the_earlier_histories(ranker):
    ranker.write(
        "later.csv", {**impressions(30, seed=2, first_user=600), "at": list(range(100, 820))}
    )
    ranker.train("--init_from run --epochs 1", data="later.csv", run="updated")
    ranker.write("ask.csv", asking(["u3", "u3", "u601", "u601"], ["i1"] * 4, at=[0, 9999] * 2))

    first, last, new_first, new_last = ranker.scores("ask.csv", "updated")

    assert abs(first - last) > 1e-4
    assert abs(new_first - new_last) > 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--user_column user --item_column item --history 5", "Give --time_column"),
        ("--time_column at --history 5", "Give --user_column and --item_column"),
        (
            f"{KEYS} --item_data twice.csv",
            'twice.csv: line 4: "item" "i1" appears in more than one row',
        ),
        (f"{KEYS} --item_data others.csv", 'no value of "item" is in --item_data'),
        ("--history_of item", "Give LIST=COLUMN"),
        (
            "--user_column row --item_column item --time_column at --history 5",
            "every history would be empty",
        ),
    ],
)
def test_bad_input_names_its_cause(folder, options, message):
    folder.write("train.csv", impressions(10) | {"row": range(240)})
    folder.write("twice.csv", {"item": ["i1", "i2", "i1"], "genre": ["a", "b", "c"]})
    folder.write("others.csv", {"item": ["1", "2", "3"], "genre": ["a", "b", "a"]})

    assert message in folder.train(f"--label clicked {options}", status=(1, 2))
