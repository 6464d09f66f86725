"""Makes tables with a known signal, runs hotrow on them, and computes metrics the slow way."""

import csv
import io
import json
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

HOTROW = Path(__file__).parents[2] / "build" / "hotrow"
DEVICE = "--device cpu --precision fp32 --threads 1"
START = datetime(2024, 1, 1, tzinfo=UTC)


def coin(rng, logits):
    return (rng.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int).tolist()


def clicks(rows, seed=0, first_user=0):
    """A column of each kind, all of which matter to `clicked`. None is a missing value."""
    rng = np.random.default_rng(seed)
    taste = np.random.default_rng(99).normal(size=1000)
    user = first_user + rng.integers(40, size=rows)
    city = rng.integers(4, size=rows)
    price = rng.lognormal(3, 1, rows).round(2)
    has_price = rng.random(rows) > 0.1
    hours = rng.integers(24 * 60, size=rows)
    tags = [rng.choice(6, rng.integers(4), replace=False) for _ in range(rows)]
    logits = (
        taste[user]
        + (city == 1)
        + np.where(has_price, 3 - np.log(price), 1)
        + np.array([0 in row for row in tags])
        - (hours % 24 < 8)
    )
    return {
        "request": [f"r{seed}-{row}" for row in range(rows)],
        "user_id": (user * 7919 + 2**55).tolist(),
        "city": [("Oslo", "São Paulo", "Rome, Italy", None)[c] for c in city],
        "price": [p if has else None for p, has in zip(price.tolist(), has_price, strict=True)],
        "visits": (rng.poisson(3, rows) * 500).tolist(),
        "member": (rng.random(rows) < 0.5).tolist(),
        "seen": [START + timedelta(hours=int(h)) for h in hours],
        "tags": [[f"t{tag}" for tag in row] for row in tags],
        "clicked": coin(rng, logits - 0.5),
    }


def cell_text(value):
    if isinstance(value, list):
        return "|".join(map(str, value))
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    return "" if value is None else str(value)


def as_text(table, cell=cell_text, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerow(table)
    writer.writerows([cell(value) for value in row] for row in zip(*table.values(), strict=True))
    return text.getvalue()


def rows_of(table, chosen):
    return {name: [values[row] for row in chosen] for name, values in table.items()}


def auc(labels, scores, weights=None):
    labels, scores = np.array(labels) == 1, np.array(scores)
    weights = np.ones(len(labels)) if weights is None else np.array(weights)
    wins = (np.sign(scores[labels, None] - scores[~labels]) + 1) / 2
    return np.average(wins, weights=np.outer(weights[labels], weights[~labels]))


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, content):
        content = as_text(content) if isinstance(content, dict) else content
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, line, status=0, stdin=None, device=DEVICE):
        command, *options = line.split()
        done = subprocess.run(
            [HOTROW, command, *device.split(), *options],
            cwd=self.path,
            input=stdin,
            capture_output=True,
            timeout=120,
        )
        said = (done.stdout + done.stderr).decode()
        assert done.returncode in np.atleast_1d(status), said
        return said

    def train(self, options="", data="train.csv", run="run", **how):
        return self.run(f"train --train_data {data} --output_dir {run} {options}", **how)

    def json(self, name):
        return json.loads((self.path / name).read_text())

    def rows(self, name):
        with (self.path / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def scores(self, data, run="run", label="clicked"):
        self.run(f"predict --model {run} --data {data} --output scores.csv --overwrite")
        return np.array([float(row[label]) for row in self.rows("scores.csv")])

    def roles(self, run="run"):
        used = self.json(f"{run}/model/manifest.json")["columns"]["used"]
        return {column["name"]: column["role"] for column in used}

    def checksums(self, run="run"):
        return self.json(f"{run}/model/manifest.json")["files"]
