"""Event logs with a known signal, and the slow way to a row's history."""

import numpy as np
from tables import coin, rows_of

ITEMS, GENRES = 120, 6
KEYS = "--user_column user --item_column item --time_column at"
NEXT_ITEM = f"--task next_item {KEYS} --embedding_dim 16"


def walks(users, seed=0, first_user=0):
    """Each user mostly goes on by one or two items around a ring. The rows are in order."""
    rng = np.random.default_rng(seed)
    log = {"user": [], "item": [], "at": []}
    for user in range(first_user, first_user + users):
        steps = rng.choice([1, 2, 7], rng.integers(4, 14), p=[0.6, 0.3, 0.1])
        items = (rng.integers(ITEMS) + steps.cumsum()) % ITEMS
        log["user"] += [f"u{user}"] * len(items)
        log["item"] += [f"i{item}" for item in items]
        log["at"] += range(len(items))
    return log


def impressions(users, seed=0, first_user=0):
    """Each user likes one genre, which only their earlier clicks reveal. Times come in pairs."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), 24)
    item = rng.integers(ITEMS // 4, size=len(user))
    liked = rng.integers(GENRES // 2, size=users)[user]
    return {
        "user": [f"u{first_user + u}" for u in user],
        "item": [f"i{i}" for i in item],
        "at": (np.arange(len(user)) % 24 // 2).tolist(),
        "clicked": coin(rng, np.where(item % (GENRES // 2) == liked, 2.0, -3.0)),
    }


def item_table(count=ITEMS):
    """The vector is an item's place on the ring. Items past the last lie where earlier ones do."""
    angles = 2 * np.pi * np.arange(count) / ITEMS
    return {
        "item": [f"i{item}" for item in range(count)],
        "genre": [f"g{item % GENRES}" for item in range(count)],
        "tags": [[f"t{item % ITEMS // 10}", f"s{item % 10}"] for item in range(count)],
        "price": [1.5 + item % ITEMS * 3.1 for item in range(count)],
        "place": [
            [round(float(f(k * a)), 5) for k in (1, 5) for f in (np.sin, np.cos)] for a in angles
        ],
    }


def user_table(users):
    return {
        "user": [f"u{user}" for user in range(users)],
        "country": [("NO", "BR", "IT")[user % 3] for user in range(users)],
        "age": [18.5 + user % 47 for user in range(users)],
    }


def histories_of(log):
    """Each user's items, for a log whose rows are in order."""
    found = {}
    for user, item in zip(log["user"], log["item"], strict=True):
        found.setdefault(user, []).append(item)
    return found


def as_log(histories):
    rows = [(user, item, at) for user, own in histories.items() for at, item in enumerate(own)]
    return dict(zip(("user", "item", "at"), zip(*rows, strict=True), strict=True))


def write_shuffled(folder, log):
    """Deals the rows into two files, and returns their names."""
    order = np.random.default_rng(0).permutation(len(log["at"]))
    folder.write("b.csv", rows_of(log, order[: len(order) // 3]))
    folder.write("a.csv", rows_of(log, order[len(order) // 3 :]))
    return "b.csv a.csv"


def joined(log, table, key):
    rows = {value: row for row, value in enumerate(table[key])}
    return log | {name: [table[name][rows[value]] for value in log[key]] for name in table}
