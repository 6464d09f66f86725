"""Makes small tables in which a fault can be planted, and trains on them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HOTROW = Path(__file__).parents[2] / "build" / "hotrow"
DEVICE = "--device cpu --precision fp32 --threads 1 --print_progress=false"
SMALL = "--embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 16,1"
# 200 steps on the 12,800 rows of shop().
TABLE = f"--train_data train.csv --val_data val.csv --label bought {SMALL} --batch_size 64"
ONE_EPOCH = f"{TABLE} --epochs 1"


def coin(rng, logits):
    return (rng.random(len(logits)) < 1 / (1 + np.exp(-logits))).astype(int)


def shop(rows=12_800, seed=0, bias=-1.0):
    """user_id matters most, then price, then city. colour and size do not."""
    rng = np.random.default_rng(seed)
    taste = np.random.default_rng(99).normal(size=200)
    user, city, price = rng.integers(200, size=rows), rng.integers(4, size=rows), rng.random(rows)
    return {
        "user_id": user + 1000,
        "city": np.array(["Oslo", "Rome", "Lima", "Pune"])[city],
        "colour": rng.choice(["red", "green", "blue"], rows),
        "price": price.round(4),
        "size": rng.random(rows).round(4),
        "bought": coin(rng, bias + 1.5 * taste[user] + (city == 1) + 3 * (0.5 - price)),
    }


def by_first_sight(ids):
    _, first, places = np.unique(ids, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[places] + 2


def by_frequency(ids):
    _, places, counts = np.unique(ids, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[places] + 2


def write(path, table):
    rows = zip(*(map(str, values.tolist()) for values in table.values()), strict=True)
    path.write_text("".join(",".join(row) + "\n" for row in (table, *rows)))


def write_splits(directory, train=None, val=None):
    write(directory / "train.csv", train or shop())
    write(directory / "val.csv", val or shop(4000, seed=1))


def hotrow(directory, line):
    command, *options = line.split()
    device = [] if command == "generate" else DEVICE.split()
    done = subprocess.run(
        [HOTROW, command, *device, *options],
        cwd=directory,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Run:
    directory: Path
    said: str

    def read(self, name):
        return json.loads((self.directory / name).read_text())

    @property
    def summary(self):
        return self.read("summary.json")

    @property
    def validations(self):
        lines = map(json.loads, (self.directory / "metrics.jsonl").read_text().splitlines())
        return [line for line in lines if line["split"] == "val"]

    @property
    def warnings(self):
        """As printed, which must be as summary.json has them."""
        lines = [line for line in self.said.splitlines() if line.startswith("Warning: ")]
        assert lines == [f"Warning: {text}" for text in self.summary["warnings"]]
        return lines

    def warning(self, about):
        found = [line for line in self.warnings if about in line]
        assert len(found) == 1, self.said
        return found[0]


def train(directory, options, run="run"):
    return Run(directory / run, hotrow(directory, f"train {options} --output_dir {run}"))
