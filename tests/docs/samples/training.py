"""The shop's log with more labels, with ready-made histories, and with side features."""

import csv
import random
from collections import defaultdict

from samples import made, sample


def events_beside(path):
    with made("log.csv", path.parent).open() as log:
        return list(csv.DictReader(log))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@sample("outcomes.csv")
def three_labels(path):
    draw = random.Random(0)
    rows = events_beside(path)
    for row in rows:
        row["next_page"] = draw.choice(["basket", "search", "exit"])
        row["spend"] = f"{int(row['bought']) * draw.randint(1, 3) * float(row['price']):.2f}"
    write_rows(path, rows)


@sample("with_viewed.csv")
def ready_made_histories(path):
    viewed = defaultdict(list)
    rows = events_beside(path)
    for row in rows:
        row["viewed"] = "|".join(viewed[row["user_id"]])
        viewed[row["user_id"]].append(row["item_id"])
    write_rows(path, rows)


@sample("user_profiles.csv")
def user_features(path):
    draw = random.Random(0)
    users = sorted({row["user_id"] for row in events_beside(path)})
    countries = ["DE", "FR", "UK"]
    rows = [
        {"user_id": user, "country": draw.choice(countries), "age": draw.randint(18, 80)}
        for user in users
    ]
    write_rows(path, rows)


@sample("item_details.csv")
def item_features(path):
    draw = random.Random(0)
    items = sorted({row["item_id"] for row in events_beside(path)})
    write_rows(path, [{"item_id": item, "brand": f"b{draw.randrange(20)}"} for item in items])
