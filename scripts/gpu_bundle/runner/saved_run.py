"""Reads what a run of `hotrow train` saved, and measures how far it is from another."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MOST_ROWS_COMPARED = 8192  # Of a table, spread evenly over those that the run touched.
TYPES = {"F32": "<f4", "BF16": "<u2", "I64": "<i8"}


def tensors_in(file: Path) -> Iterator[tuple[str, Array]]:
    """Maps a .safetensors file into memory."""
    data = np.memmap(file, mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            first, last = (start + offset for offset in entry["data_offsets"])
            yield name, data[first:last].view(TYPES[entry["dtype"]]).reshape(entry["shape"])


def as_floats(values: Array) -> Array:
    if values.dtype == np.uint16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return np.array(values)


@dataclass(frozen=True)
class SavedRun:
    losses: list[float]
    weights: dict[str, Array]  # Dense tensors whole, and some rows of each table.
    touched_rows: dict[str, Array]

    @staticmethod
    def read(folder: Path) -> "SavedRun":
        parts = defaultdict(list)
        for file in sorted(folder.glob("model/*.safetensors")):
            for name, values in tensors_in(file):
                parts[name].append(values)
        weights, touched_rows = {}, {}
        for table in [name.removesuffix(".rows") for name in parts if name.endswith(".rows")]:
            shards = list(
                zip(parts.pop(f"{table}.row_ids"), parts.pop(f"{table}.rows"), strict=True)
            )
            touched = touched_rows[table] = np.sort(np.concatenate([ids for ids, _ in shards]))
            chosen = touched[:: len(touched) // MOST_ROWS_COMPARED + 1]
            places = [np.flatnonzero(np.isin(ids, chosen)) for ids, _ in shards]
            picks = [(ids[at], rows[at]) for (ids, rows), at in zip(shards, places, strict=True)]
            order = np.argsort(np.concatenate([ids for ids, _ in picks]))
            weights[table] = as_floats(np.concatenate([rows for _, rows in picks])[order])
        weights |= {name: as_floats(values) for name, (values,) in parts.items()}
        lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        losses = [float(line["loss"]) for line in lines if line["split"] == "train"]
        return SavedRun(losses, weights, touched_rows)


@dataclass(frozen=True)
class Difference:
    """Each figure is infinite where the runs cannot be compared, as with a NaN."""

    loss: float  # The largest relative one.
    # For each tensor, over the length of the reference's path from the initial weights. Relative to
    # the weights themselves, a few steps that did nothing would pass.
    paths: dict[str, float]

    @staticmethod
    def between(got: SavedRun, want: SavedRun, initial: SavedRun) -> "Difference":
        def ratio(error: float, size: float) -> float:
            return error / size if math.isfinite(error) and 0 < size < math.inf else math.inf

        def distance(run: SavedRun, name: str) -> float:
            if name not in run.weights or name not in want.weights:
                return math.inf
            if not np.array_equal(run.touched_rows.get(name, []), want.touched_rows.get(name, [])):
                return math.inf
            return float(np.linalg.norm(run.weights[name].astype(np.float64) - want.weights[name]))

        loss = math.inf
        if len(got.losses) == len(want.losses) > 0:
            loss = max(ratio(abs(a - b), b) for a, b in zip(got.losses, want.losses, strict=True))
        names = got.weights.keys() | want.weights.keys()
        paths = {
            name: ratio(distance(got, name), distance(initial, name)) for name in sorted(names)
        }
        return Difference(loss, paths)

    @property
    def path(self) -> float:
        return max(self.paths.values(), default=math.inf)
