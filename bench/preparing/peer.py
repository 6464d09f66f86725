"""Times TorchRec's own preprocessing functions, and checks hotrow's files against theirs.

RAW holds day_0 and day_1. Prints the seconds from text to shuffled .npy files, as JSON.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from torchrec.datasets.criteo import BinaryCriteoUtils

DAYS = ("day_0", "day_1")
THRESHOLD = 3


def to_npy(raw: Path, parsed: Path) -> None:
    for day in DAYS:
        files = [str(parsed / f"{day}_{part}.npy") for part in ("dense", "sparse", "labels")]
        BinaryCriteoUtils.tsv_to_npys(str(raw / day), *files)


def to_contiguous(parsed: Path, numbered: Path, threshold: int) -> None:
    numbered.mkdir()
    files = [str(parsed / f"{day}_sparse.npy") for day in DAYS]
    BinaryCriteoUtils.sparse_to_contiguous(
        files, str(numbered), threshold, output_file_suffix=".npy"
    )


def shuffle(parsed: Path, numbered: Path, shuffled: Path) -> None:
    shuffled.mkdir()
    rows = {0: len(np.load(parsed / "day_0_labels.npy"))}
    BinaryCriteoUtils.shuffle(str(parsed), str(numbered), str(shuffled), rows, days=len(DAYS))


def check(hotrow: Path, raw: Path, option: str, parsed: Path, ids: Path) -> None:
    """Not the dense values, whose offset TorchRec takes from each file's smallest count."""
    ours = parsed / "hotrow"
    words = [f"--input_dir={raw}", f"--output_dir={ours}", "--shuffle=false", "--overwrite", option]
    subprocess.run([hotrow, "prepare", *words], check=True, stdout=sys.stderr)
    for day in DAYS:
        for theirs in (ids / f"{day}_sparse.npy", parsed / f"{day}_labels.npy"):
            if not np.array_equal(np.load(ours / theirs.name), np.load(theirs)):
                sys.exit(f"With {option}, hotrow's {theirs.name} differs from TorchRec's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("--hotrow", type=Path, required=True)
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory(dir=args.raw.parent) as scratch,
        contextlib.redirect_stdout(sys.stderr),
    ):
        parsed = Path(scratch)
        start = time.perf_counter()
        to_npy(args.raw, parsed)
        to_contiguous(parsed, parsed / "all", 0)
        shuffle(parsed, parsed / "all", parsed / "shuffled")
        seconds = time.perf_counter() - start

        to_contiguous(parsed, parsed / "frequent", THRESHOLD)
        for option, ids in (
            ("--contiguous_ids=false", parsed),
            ("--frequency_threshold=0", parsed / "all"),
            (f"--frequency_threshold={THRESHOLD}", parsed / "frequent"),
        ):
            check(args.hotrow, args.raw, option, parsed, ids)
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
