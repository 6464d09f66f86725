"""A shop's log by days, in which new items come and old ones go."""

import numpy as np
from safetensors.numpy import load_file
from tables import coin

DAY = 86400
FIRST_SECOND = 1_704_067_200  # 2024-01-01
FIRST = "--label clicked --time_column at --features user,item,city,price --sparse item"
APPEAL = np.random.default_rng(7).normal(size=100_000)


def day(number, rows=1500, new_items=10, items=40):
    """`mood` matters too, and `bought` depends on the price alone."""
    rng = np.random.default_rng(number)
    user = rng.integers(60, size=rows)
    item = number * new_items + rng.integers(items, size=rows)
    price, mood = rng.uniform(1, 9, rows).round(2), rng.integers(3, size=rows)
    logits = APPEAL[-1 - user] + 1.5 * APPEAL[item] + (5 - price) / 4 + 1.5 * (mood - 1)
    return {
        "at": (FIRST_SECOND + number * DAY + np.sort(rng.integers(DAY, size=rows))).tolist(),
        "user": [f"u{one}" for one in user],
        "item": item.tolist(),
        "city": [("Oslo", "Rome", "Lima")[one % 3] for one in user],
        "price": price.tolist(),
        "mood": [("low", "fair", "high")[one] for one in mood],
        "clicked": coin(rng, logits),
        "bought": coin(rng, 5 - price),
    }


def end_to_end(tables):
    tables = list(tables)
    return {name: [value for one in tables for value in one[name]] for name in tables[0]}


def ids_with_rows(folder, run, feature="item"):
    return set(load_file(folder.path / run / "model/vocabularies.safetensors")[feature].tolist())


def model_bytes(folder, run):
    return sum(entry["bytes"] for entry in folder.checksums(run).values())
