"""Turns the benchmark's .npy files into the ids and tensors of each training step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from harness.workloads import TRAIN_STEM, Workload
from numpy.typing import NDArray


@dataclass(frozen=True)
class Batch:
    dense: torch.Tensor
    labels: torch.Tensor
    ids: torch.Tensor  # Feature-major, as are the lengths.
    lengths: torch.Tensor


def splitmix64(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = keys * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def make_bags(raw_ids: NDArray[np.int64], rows: int, size: int) -> NDArray[np.int32]:
    """Each bag is the id's own row, then uniform rows that depend on that row alone."""
    own_rows = (raw_ids % rows)[:, None]
    keys = own_rows * size + np.arange(1, size)
    other_rows = splitmix64(keys.astype(np.uint64)) % np.uint64(rows)
    return np.hstack([own_rows.astype(np.int32), other_rows.astype(np.int32)])


def read_batches(
    data_dir: Path, workload: Workload, rank: int = 0, ranks: int = 1
) -> Iterator[Batch]:
    """One rank's part of each global batch, which has `ranks` times the workload's batch size."""
    dense, sparse, labels = (
        np.load(data_dir / f"{TRAIN_STEM}_{part}.npy", mmap_mode="r")
        for part in ("dense", "sparse", "labels")
    )
    size = workload.batch_size
    needed_rows = workload.total_steps * size * ranks
    if len(labels) < needed_rows:
        raise ValueError(f"{data_dir} has {len(labels)} rows, but the run needs {needed_rows}")

    lengths = torch.tensor(workload.bag_sizes, dtype=torch.int32).repeat_interleave(size)
    for start in range(rank * size, needed_rows, size * ranks):
        samples = slice(start, start + size)
        columns = sparse[samples].astype(np.int64).T
        features = zip(columns, workload.table_rows, workload.bag_sizes, strict=True)
        ids = np.concatenate([make_bags(*feature).ravel() for feature in features])
        yield Batch(
            dense=torch.tensor(dense[samples]),
            labels=torch.tensor(labels[samples, 0], dtype=torch.float32),
            ids=torch.from_numpy(ids),
            lengths=lengths,
        )
