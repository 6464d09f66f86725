"""Runs hotrow, and what it exports under ONNX Runtime and TorchRec."""

import csv
import runpy
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torchrec import KeyedJaggedTensor

ROOT = Path(__file__).parents[2]
HOTROW = ROOT / "build" / "hotrow"
MISSING_ID = -(2**63)
SMALL = "--device cpu --precision fp32 --threads 1 --embedding_dim 8 --dense_arch_layer_sizes 16,8"

load_torchrec = runpy.run_path(ROOT / "examples" / "load_torchrec.py")["load"]


def hotrow(directory, command, status=0):
    done = subprocess.run([HOTROW, *command.split()], cwd=directory, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def predicted(directory, data):
    """hotrow's own probabilities, [rows, labels]."""
    hotrow(
        directory,
        f"predict --model run --data {data} --output scores.csv --device cpu --precision fp32",
    )
    scores = np.loadtxt(directory / "scores.csv", delimiter=",", skiprows=1, ndmin=2)
    assert scores.std(axis=0).min() > 0.005, "so flat a model would hide a wrong input"
    return scores


def assert_scores_alike(got, want):
    # Sums in another order move these logits by a few roundings of 1e-7 each.
    np.testing.assert_allclose(got, want, rtol=2e-5, atol=1e-7, equal_nan=False, strict=False)
    assert got.shape == want.shape


def open_onnx(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def padded(bags, padding):
    width = max(map(len, bags))
    rows = [[*bag, *[padding] * (width - len(bag))] for bag in bags]
    return np.array(rows, object if isinstance(padding, str) else np.int64)


def check_onnx(path, labels, inputs_of, rows, want):
    """`inputs_of` makes the inputs of some of `rows`."""
    session = open_onnx(path)
    for size in (1, 7):
        batches = [inputs_of(rows[first : first + size]) for first in range(0, len(rows), size)]
        outputs = [*labels, *(f"{label}_logit" for label in labels)]
        got = np.concatenate([np.stack(session.run(outputs, batch), 1) for batch in batches])
        assert_scores_alike(got[:, : len(labels)], want)
        assert_scores_alike(1 / (1 + np.exp(-got[:, len(labels) :].astype(float))), want)


def check_onnx_of_rows(path, labels, samples, want):
    """Each sample is its dense values, and its bag of table rows for each feature."""

    def inputs_of(some):
        bags = {f"rows.{name}": padded([bags[name] for _, bags in some], -1) for name in some[0][1]}
        dense = np.array([dense for dense, _ in some], np.float32)
        return {"dense": dense, **bags} if dense.size else bags

    check_onnx(path, labels, inputs_of, samples, want)


def check_torchrec(model, samples, want):
    def scores(some):
        names = list(some[0][1])
        bags = [bags[name] for name in names for _, bags in some]
        features = KeyedJaggedTensor(
            keys=names,
            values=torch.tensor([row for bag in bags for row in bag], dtype=torch.int64),
            lengths=torch.tensor([len(bag) for bag in bags]),
        )
        dense = torch.tensor([dense or [0] for dense, _ in some], dtype=torch.float32)
        return model(dense, features).sigmoid().detach().numpy()

    got = np.concatenate([scores(samples[:1]), scores(samples[1:8]), scores(samples[8:])])
    assert_scores_alike(got, want)


def read_vocabulary(path):
    """For each feature and kind, its lines."""
    lines = defaultdict(list)
    with path.open(newline="") as file:
        for line in csv.DictReader(file):
            lines[line["feature"], line["kind"]].append(line | {"row": int(line["row"])})
    return lines


def look_up(vocabulary, feature, kind, value):
    if value is None:
        return vocabulary[feature, "missing"][0]["row"]
    found = [line for line in vocabulary[feature, kind] if line["value"] == str(value)]
    return (found or vocabulary[feature, "other"])[0]["row"]
