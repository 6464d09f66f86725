"""Prints PyTorch's best matrix-product rate at one precision, as one JSON line."""

import argparse
import json
import timeit

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
# (m, k, n): the two products of an mlperf cross layer, and a square.
SHAPES = ((2048, 3456, 512), (2048, 512, 3456), (2048, 2048, 2048))
TRIALS = 4


def best_gflops(m: int, k: int, n: int, dtype: torch.dtype) -> float:
    left = torch.randn(m, k, dtype=dtype)
    right = torch.randn(n, k, dtype=dtype).T  # Laid out as a Linear's weight.
    out = torch.empty(m, n, dtype=dtype)
    seconds = timeit.repeat(lambda: torch.mm(left, right, out=out), number=1, repeat=TRIALS)
    return 2 * m * k * n / min(seconds) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=DTYPES, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    gflops = max(best_gflops(*shape, DTYPES[args.precision]) for shape in SHAPES)
    print(json.dumps({"gflops": gflops}))


if __name__ == "__main__":
    main()
