"""Reads hotrow's files with other people's libraries, by docs/reference/model-format.md alone."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xxhash
from safetensors.numpy import load_file

HOTROW = Path(__file__).parents[2] / "build" / "hotrow"
MODEL = (
    "--embedding_dim 8 --dense_arch_layer_sizes 16,8 --over_arch_layer_sizes 16,1 --seed 11 "
    "--interaction_type dcn --dcn_num_layers 2 --dcn_low_rank_dim 3 --device cpu --precision fp32"
)
BAG_SIZES = [1, 3] * 13
BAGS = f"--num_embeddings 500 --multi_hot_sizes {','.join(map(str, BAG_SIZES))}"


def train(directory, options):
    for command in (
        "generate train.tsv --rows 300 --seed 1",
        "generate val.tsv --rows 100 --seed 2",
        f"train --train_data train.tsv --val_data val.tsv --output_dir . {MODEL} {options}",
    ):
        subprocess.run([HOTROW, *command.split()], cwd=directory, check=True)


def read_rows(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def key(seed, *positions):
    for position in positions:
        seed = mix((mix((seed + 0x9E3779B97F4A7C15) % 2**64) + position) % 2**64)
    return seed


def symmetric(k, column):
    x = (k + column * 0x9E3779B9) % 2**32
    x = (x ^ x >> 16) * 0x85EBCA6B % 2**32 ^ k >> 32
    x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
    x ^= x >> 16
    return ((x - 2**32 * (x >> 31)) >> 8) / 2**23


def bag(table, row, rows, size):
    return [row] + [key(0, 5, table, row, k) * rows >> 64 for k in range(1, size)]


class SavedModel:
    def __init__(self, directory):
        self.manifest = json.loads((directory / "manifest.json").read_text())
        for name, entry in self.manifest["files"].items():
            assert xxhash.xxh3_64_hexdigest((directory / name).read_bytes()) == entry["xxh3"]
        self.tensors = {}
        for name in self.manifest["weight_files"]:
            self.tensors |= load_file(directory / name)
        vocabularies = self.manifest.get("vocabulary_file")
        self.vocabularies = vocabularies and load_file(directory / vocabularies)

    def row_of(self, table, cell):
        if not self.vocabularies:
            return int(cell or "0", 16) % table["rows"]
        if not cell:
            return 0
        found = np.flatnonzero(self.vocabularies[table["feature"]] == int(cell, 16))
        return 2 + int(found[0]) if len(found) else 1

    def vector(self, index, table, row):
        name = f"sparse_arch.embedding_bag_collection.embedding_bags.t_{table['feature']}.weight"
        found = np.flatnonzero(self.tensors[f"{name}.row_ids"] == row)
        if len(found):
            return self.tensors[f"{name}.rows"][found[0]].astype(float)
        row_key = key(self.manifest["seed"], 1, index, row)
        start = np.array([symmetric(row_key, c) for c in range(8)]) / np.sqrt(table["rows"])
        return start.astype(self.tensors[f"{name}.rows"].dtype).astype(float)

    def linear(self, name, x):
        return self.tensors[f"{name}.weight"] @ x + self.tensors[f"{name}.bias"]

    def logit(self, cells):
        x = np.log(np.maximum([int(cell or 0) + 3 for cell in cells[1:14]], 1))
        for k in range(2):
            x = np.maximum(self.linear(f"dense_arch.model._mlp.{k}._linear", x), 0)
        vectors = [x]
        for i, table in enumerate(self.manifest["model"]["tables"]):
            rows = bag(i, self.row_of(table, cells[14 + i]), table["rows"], table["multi_hot_size"])
            vectors.append(sum(self.vector(i, table, row) for row in rows))
        x = x0 = np.concatenate(vectors)
        for k in range(2):
            v, w, b = (
                self.tensors[f"inter_arch.crossnet.{part}.{k}"]
                for part in ("V_kernels", "W_kernels", "bias")
            )
            x = x0 * (w @ (v @ x) + b) + x
        x = np.maximum(self.linear("over_arch.model.0._mlp.0._linear", x), 0)
        return self.linear("over_arch.model.1", x)[0]


@pytest.mark.parametrize("options", ["--min_count 2", BAGS, f"{BAGS} --embedding_dtype fp16"])
def test_numpy_scores_a_saved_model_as_hotrow_did(tmp_path, options):
    train(tmp_path, options)
    model = SavedModel(tmp_path / "model")
    rows = read_rows(tmp_path / "val.tsv")
    logits = np.array([model.logit(cells) for cells in rows])
    labels = np.array([int(cells[0]) for cells in rows])

    summary = json.loads((tmp_path / "summary.json").read_text())
    loss = np.mean(np.logaddexp(0, logits) - logits * labels)
    assert summary["val_logloss"] == pytest.approx(loss, abs=1e-6)
    wins = logits[labels == 1, None] > logits[labels == 0]
    assert summary["val_auroc"] == pytest.approx(wins.mean(), abs=1e-3)


def test_numpy_loads_the_row_counts(tmp_path):
    train(tmp_path, f"{BAGS} --collect_multi_hot_freqs_stats")
    before, after = (
        np.load(tmp_path / f"stats_{stage}_hash_0_uniform.npy", allow_pickle=True).item()
        for stage in ("pre", "post")
    )
    rows = read_rows(tmp_path / "train.tsv")
    for table, size in enumerate(BAG_SIZES):
        ids = [int(cells[14 + table] or "0", 16) % 500 for cells in rows]
        members = [member for row in ids for member in bag(table, row, 500, size)]
        assert before[str(table)].tolist() == np.bincount(ids, minlength=500).tolist()
        assert after[str(table)].tolist() == np.bincount(members, minlength=500).tolist()
