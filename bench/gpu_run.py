"""Trains the `mlperf` workload on one GPU with hotrow and with PyTorch, and checks the targets.

Each figure is printed as soon as it is known, and a failed run does not stop the others. A missed
target is reported, and is not an error; a failed run is.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import process
from spilling import Spilling
from trainers import BENCH_DIR, Hotrow, flags
from workloads import WARMUP_STEPS, Workload, gpu_mlperf

PEER_STEPS = 20
PROFILED_STEPS = 10
# For one H100, in bf16.
LEAST_SAMPLES_PER_SECOND = 2_100_000
LEAST_SPEEDUP = 3
LEAST_SPILLED_SHARE = 0.8


@dataclass
class Failures:
    names: list[str] = field(default_factory=list)

    @contextmanager
    def noted(self, name: str) -> Iterator[None]:
        try:
            yield
        except process.CommandError as error:
            self.names.append(name)
            print(f"{name} FAILED: {error}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotrow", type=Path, required=True, help="the hotrow binary")
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=[55_296, 8192])
    parser.add_argument("--most_rows", type=int, default=10_000_000, help="of a table")
    parser.add_argument("--samples", type=int, default=5_000_000, help="for each of hotrow's runs")
    parser.add_argument("--spill", action="store_true", help="only spill rows to host memory")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the benchmark itself")
    return parser.parse_args()


def measure_peer(workload: Workload, data_dir: Path, device: str) -> float:
    """The faster of its two rates."""
    options = flags(
        data_dir=data_dir,
        device=device,
        most_rows=max(workload.table_rows),
        batch_size=workload.batch_size,
        steps=min(PEER_STEPS, workload.steps),
    )
    command = [sys.executable, str(BENCH_DIR / "gpu_peer.py"), *options]
    # At the larger batch the peer all but fills 80 GB.
    environment = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", **os.environ}
    rates = []
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as peer:
        for result in map(json.loads, peer.stdout or []):
            rates.append(float(result["samples_per_second"]))
            name = f"PyTorch {result['version']} {result['mode']} bf16"
            print(f"batch {workload.batch_size}, {name}: {rates[-1]:,.0f} samples/s")
    if peer.returncode != 0:
        raise process.CommandError(f"it ended with status {peer.returncode}")
    return max(rates)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def compare(hotrow: Hotrow, workloads: list[Workload], data_dir: Path, failures: Failures) -> None:
    rates = {}
    losses: dict[int, float] = {}
    for workload in workloads:
        size = workload.batch_size
        for precision in ("bf16", "tf32"):
            name = f"batch {size}, hotrow {precision}"
            with failures.noted(name):
                run = hotrow.train(workload, precision, data_dir)[0]
                rates[size, precision] = run.samples_per_second
                print(f"{name}: {run.samples_per_second:,.0f} samples/s, loss {run.loss:.4f}")
                # The precisions use different kernels, so each checks the other.
                if not math.isclose(run.loss, losses.setdefault(size, run.loss), rel_tol=0.1):
                    raise process.CommandError("the two precisions' losses are far apart")
        with failures.noted(f"batch {size}, profile"):
            steps = min(PROFILED_STEPS, workload.steps)
            print(hotrow.profile(replace(workload, steps=steps), "bf16", data_dir))

    # The peer comes last, since compiling it takes most of the time.
    for workload in workloads:
        size = workload.batch_size
        if (rate := rates.get((size, "bf16"), 0)) == 0:
            continue
        target = f"{LEAST_SAMPLES_PER_SECOND:,} samples/s on an H100"
        print(f"batch {size}, target of {target}: {verdict(rate >= LEAST_SAMPLES_PER_SECOND)}")
        with failures.noted(f"batch {size}, PyTorch"):
            speedup = rate / measure_peer(workload, data_dir, hotrow.device)
            met = verdict(speedup >= LEAST_SPEEDUP)
            print(f"batch {size}, target of {LEAST_SPEEDUP}x PyTorch: {met}, {speedup:.2f}x")


def compare_spilled(hotrow: Hotrow, workload: Workload, data_dir: Path) -> None:
    """With a tenth of the touched rows on the GPU, and the others in host memory."""
    spilling = Spilling(hotrow, data_dir, None)
    budget = spilling.budget_for_a_tenth(workload)
    resident, _ = hotrow.train(workload, "bf16", data_dir)
    rate = spilling.rate(spilling.command(workload, "bf16", budget), resident.loss)
    share = rate / resident.samples_per_second
    print(f"batch {workload.batch_size}, hotrow bf16 over host memory: {rate:,.0f} samples/s")
    print(
        f"batch {workload.batch_size}, target of {LEAST_SPILLED_SHARE:.0%} of the resident speed: "
        f"{verdict(share >= LEAST_SPILLED_SHARE)}, {share:.0%}"
    )


def main() -> None:
    args = parse_arguments()
    base = gpu_mlperf(args.most_rows)
    workloads = [
        replace(base, batch_size=size, steps=max(args.samples // size, 1))
        for size in args.batch_sizes
    ]
    failures = Failures()
    with tempfile.TemporaryDirectory() as scratch:
        hotrow = Hotrow(args.hotrow.resolve(), Path(scratch) / "run", args.device)
        ceiling = hotrow.ceiling("bf16")
        print(f"{ceiling['hardware']}: best bf16 product {ceiling['gflops']:,.0f} GFLOP/s")
        data_dir = Path(scratch) / "clicks"
        hotrow.generate(data_dir, args.samples + (WARMUP_STEPS + 1) * max(args.batch_sizes))
        if args.spill:
            # A tenth of the rows would not hold a larger batch's.
            compare_spilled(hotrow, min(workloads, key=lambda w: w.batch_size), data_dir)
        else:
            compare(hotrow, workloads, data_dir, failures)
    if failures.names:
        sys.exit(f"error: these failed: {'; '.join(failures.names)}")


if __name__ == "__main__":
    try:
        main()
    except (process.CommandError, OSError) as error:
        sys.exit(f"error: {error}")
