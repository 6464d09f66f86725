"""Runs the command that $HOTROW names, which `make test-sanitize` sets to the sanitizers' build."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

HOTROW = Path(os.environ.get("HOTROW", Path(__file__).parents[2] / "build" / "hotrow")).resolve()
DEVICE = "--device cpu --precision fp32 --threads 1"
# A finding must not pass for the status of a refusal.
ENVIRONMENT = os.environ | {
    "ASAN_OPTIONS": "exitcode=99",
    "UBSAN_OPTIONS": "exitcode=99",
    "OMP_WAIT_POLICY": "passive",
}


def hotrow(folder, line, *words, status=0):
    """`words` are not split."""
    command, *options = line.split()
    device = [] if command in ("export", "report", "generate") else DEVICE.split()
    done = subprocess.run(
        [HOTROW, command, *device, *options, *words],
        cwd=folder,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=300,
    )
    said = done.stdout.decode()
    assert done.returncode == status, f"hotrow {line}\n{said}"
    return said


def predict(folder, data, options=""):
    """[rows, labels]"""
    hotrow(folder, f"predict --model run --data {data} --output s.parquet --overwrite {options}")
    return np.column_stack(pq.read_table(folder / "s.parquet").columns).astype(float)


def read_json(path):
    return json.loads(path.read_text())


def lists(rng, lengths, ids):
    ends = np.concatenate([[0], np.cumsum(lengths)]).astype("int32")
    return pa.ListArray.from_arrays(ends, rng.integers(ids, size=ends[-1]))
