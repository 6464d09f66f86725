"""A small table whose label depends on a word, a number and an id."""

import subprocess
import sys
from pathlib import Path

import numpy as np

BUILD = Path(__file__).parents[2] / "build"
QUICK = {"verbose": False, "epochs": 2, "feature_worth": False, "precision": "fp32"}


def shoppers(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    city = rng.choice(np.array(["Oslo", "Lima", "Zürich", "a,b"]), rows)
    price, user = rng.normal(size=rows), rng.integers(50, size=rows)
    logits = 2 * (city == "Oslo") + 1.5 * price + 2 * (user % 2) - 1.5
    bought = (rng.random(rows) < 1 / (1 + np.exp(-logits))).astype(np.int64)
    return {"city": city, "price": price, "user_id": user}, bought


def command(*arguments):
    words = [BUILD / "hotrow", *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def python(script, *arguments):
    """Starts a new interpreter that has the package and this module."""
    folders = [str(BUILD / "python"), str(Path(__file__).parent)]
    start = f"import sys; sys.path[:0] = {folders}\n"
    words = [sys.executable, "-c", start + script, *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
