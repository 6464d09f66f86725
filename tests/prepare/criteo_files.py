"""Criteo's layouts and the reference preprocessing in NumPy, by docs/guides/prepare.md."""

import hashlib
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
HOTROW = ROOT / "build" / "hotrow"
SPLITS = ("train", "validation", "test")
ONE_HOT = [1] * 26
BAGS = [3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1]
TABLES = [50, 1, 64, 65, *range(100, 2300, 100)]
DENSE_NAMES = [f"int_{i}" for i in range(13)]
ID_NAMES = [f"cat_{i}" for i in range(26)]


def listed(values):
    return ",".join(map(str, values))


def hotrow(directory, words, status=0, program=(HOTROW,)):
    """Returns both outputs."""
    done = subprocess.run(
        [*program, *words.split()], cwd=directory, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def record_of(directory):
    return json.loads((directory / "prepared.json").read_text())


def checksums(directory):
    return {
        str(path.relative_to(directory)): hashlib.sha1(path.read_bytes()).hexdigest()
        for path in directory.rglob("*")
        if path.is_file()
    }


class Rows(NamedTuple):
    labels: np.ndarray  # (n,)
    dense: np.ndarray  # (n, 13) of float32
    ids: np.ndarray  # (n, ids of all bags)

    def part(self, index):
        return Rows(*(values[index] for values in self))

    def split(self, *counts):
        ends = np.cumsum([0, *counts])
        assert ends[-1] == len(self.labels)
        return [self.part(slice(ends[i], ends[i + 1])) for i in range(len(counts))]

    def in_order(self):
        return self.part(np.lexsort(np.column_stack(self).T))

    def equals(self, other):
        return all(np.array_equal(a, b) for a, b in zip(self, other, strict=True))


def joined(parts):
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def parse_text(path):
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    counts = np.array([[int(x or 0) for x in line[-39:-26]] for line in lines], np.float64)
    return Rows(
        np.array([int(line[0]) if len(line) == 40 else -1 for line in lines]),
        np.log(np.maximum(counts + 3, 1)).astype(np.float32),
        np.array([[int(x or "0", 16) for x in line[-26:]] for line in lines]),
    )


def contiguous(rows, threshold=0):
    columns = []
    for values in rows.ids.T.tolist():
        kept = [value for value, count in Counter(values).items() if count >= threshold]
        ids = {value: 2 + rank for rank, value in enumerate(kept)}
        columns.append([ids.get(value, 1) for value in values])
    return rows._replace(ids=np.array(columns).T)


def expanded(rows, tables, sizes, distribution="uniform"):
    random = np.random.RandomState(0)
    bags = []
    for ids, table, size in zip(rows.ids.T, tables, sizes, strict=True):
        if distribution == "uniform":
            others = random.randint(0, table, (table, size - 1))
        else:
            draws = random.pareto(0.25, (table, size - 1))
            others = np.where(draws < 2**31, draws, -(2**31)).astype(np.int64) % table
        bags.append(np.column_stack([np.arange(table), others])[ids % table])
    return rows._replace(ids=np.hstack(bags))


def read_npy(directory, stem):
    archive = directory / f"{stem}_sparse_multi_hot.npz"
    if archive.exists():
        with np.load(archive) as members:  # This compares the checksums too.
            assert members.files == [str(i) for i in range(26)]
            ids = np.hstack([members[name] for name in members.files])
    else:
        ids = np.load(directory / f"{stem}_sparse.npy")
    labels = np.load(directory / f"{stem}_labels.npy")
    assert labels.dtype == np.int32 and labels.shape == (len(ids), 1)
    return Rows(labels[:, 0], np.load(directory / f"{stem}_dense.npy"), ids)


def write_npy(directory, stem, rows, sizes=None, save=np.savez):
    directory.mkdir(exist_ok=True)
    np.save(directory / f"{stem}_labels.npy", rows.labels.astype("<i4")[:, None])
    np.save(directory / f"{stem}_dense.npy", rows.dense)
    ids = np.ascontiguousarray(rows.ids, "<i4")
    if sizes is None:
        np.save(directory / f"{stem}_sparse.npy", ids)
        return
    bags = np.split(ids, np.cumsum(sizes)[:-1], axis=1)
    members = {str(i): np.ascontiguousarray(bag) for i, bag in enumerate(bags)}
    save(directory / f"{stem}_sparse_multi_hot.npz", **members)


def read_raw(path, sizes=ONE_HOT):
    words = np.fromfile(path, "<i4").reshape(-1, 14 + sum(sizes))
    return Rows(words[:, 0], words[:, 1:14].view("<f4"), words[:, 14:])


def write_raw(path, rows):
    path.parent.mkdir(exist_ok=True)
    np.column_stack([rows.labels, rows.dense.view("<i4"), rows.ids]).astype("<i4").tofile(path)


def read_split_binary(directory):
    return Rows(
        np.fromfile(directory / "label.bin", "<f4"),
        np.fromfile(directory / "numerical.bin", "<f4").reshape(-1, 13),
        np.column_stack([np.fromfile(directory / f"{name}.bin", "<i4") for name in ID_NAMES]),
    )


def write_split_binary(directory, rows):
    directory.mkdir(parents=True)
    rows.labels.astype("<f4").tofile(directory / "label.bin")
    rows.dense.tofile(directory / "numerical.bin")
    for name, ids in zip(ID_NAMES, rows.ids.T, strict=True):
        ids.astype("<i4").tofile(directory / f"{name}.bin")


def read_parquet(directory):
    table = pa.concat_tables(map(pq.read_table, sorted(directory.glob("*.parquet"))))

    def columns(names):
        return np.column_stack([table[name].to_numpy() for name in names])

    return Rows(table["label"].to_numpy(), columns(DENSE_NAMES), columns(ID_NAMES))


def write_parquet(directory, rows, **replaced):
    """As NVTabular does: int64 ids before the other columns, several files, and notes beside."""
    directory.mkdir(parents=True, exist_ok=True)
    columns = dict(zip(ID_NAMES + DENSE_NAMES, [*rows.ids.T, *rows.dense.T], strict=True))
    table = pa.table({**columns, "label": rows.labels.astype("<i4"), **replaced})
    middle = len(table) * 3 // 4
    pq.write_table(table[:middle], directory / "part_2.parquet", row_group_size=17)
    pq.write_table(table[middle:], directory / "part_10.parquet", compression="zstd")
    (directory / "_file_list.txt").write_text("2\n")
