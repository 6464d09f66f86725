"""Synthetic event logs, and the flags that train on any log."""

import csv
import random
from pathlib import Path

from harness.trainers import flags

NEXT_ITEM = flags(
    task="next_item", user_column="user_id", item_column="item_id", time_column="position"
)
SUCCESSORS = 20


def write_log(path: Path, users: int, events: int, items: int) -> None:
    """Each item leads to one of a few others, or one time in five to any. That can be learned."""
    draw = random.Random(1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["user_id", "item_id", "position"])
        for user in range(users):
            item = user % items
            for position in range(events):
                writer.writerow([user, item, position])
                successor = int(SUCCESSORS ** draw.random())
                item = (
                    draw.randrange(items)
                    if draw.random() < 0.2
                    else (item * 31 + successor * 7919) % items
                )
