"""Times ONNX Runtime as predict_rate.cpp times hotrow, and prints the figures as JSON."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from harness.workloads import DENSE_FEATURES
from numpy.typing import NDArray

TIMED_PASSES = 5
SINGLE_ROWS = 20_000
MISSING_ID = -(2**63)


def read_columns(path: Path) -> dict[str, NDArray[Any]]:
    _, *fields = zip(*(line.split("\t") for line in path.read_text().splitlines()), strict=True)
    columns: dict[str, NDArray[Any]] = {}
    for number, counts in enumerate(fields[:DENSE_FEATURES]):
        columns[f"int_{number}"] = np.array([float(count or "nan") for count in counts])
    for number, ids in enumerate(fields[DENSE_FEATURES:]):
        columns[f"cat_{number}"] = np.array([[int(id, 16) if id else MISSING_ID] for id in ids])
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--batch_size", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.model, options)
    columns = read_columns(args.data)
    rows = len(columns["int_0"])

    def inputs(size: int, end: int) -> list[dict[str, NDArray[Any]]]:
        starts = range(0, end, size)
        return [{name: all[at : at + size] for name, all in columns.items()} for at in starts]

    batches = inputs(args.batch_size, rows)
    mean = np.concatenate([session.run(["label"], batch)[0] for batch in batches]).mean(dtype=float)
    start = time.perf_counter()
    for batch in batches * TIMED_PASSES:
        session.run(["label"], batch)
    rate = TIMED_PASSES * rows / (time.perf_counter() - start)

    seconds = []
    for row in inputs(1, SINGLE_ROWS):
        start = time.perf_counter()
        session.run(["label"], row)
        seconds.append(time.perf_counter() - start)
    median, p99 = np.percentile(seconds, [50, 99])
    figures = {"median_seconds": median, "p99_seconds": p99, "mean_score": mean}
    print(json.dumps({"rows_per_second": rate, **figures}))


if __name__ == "__main__":
    main()
