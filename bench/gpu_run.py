"""Times one GPU: `mlperf` alone, against PyTorch or with rows that spill, or HSTU against PyTorch.

Each figure is printed as soon as it is known, and a failed run does not stop the others. A missed
target is reported, and is not an error; a failed run is.
"""

import argparse
import itertools
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from cpu_training.spilling import Spilling
from gpu_training.plan import GpuPlan
from harness import process
from harness.trainers import Hotrow, flags
from harness.workloads import WARMUP_STEPS, Workload
from recommending.shapes import SHAPES

PEER_STEPS = 20
PROFILED_STEPS = 10
MOST_SPILLING_SAMPLES = 2_000_000
# For one H100, in bf16.
LEAST_SAMPLES_PER_SECOND = 2_100_000
LEAST_SPEEDUP = 3


def spill_store(output: str) -> str:
    """Where a run said that its spilled rows go. A host that is short of memory gets a file."""
    said = re.search(r"go to (a file|up to .* of host memory)", output)
    if said is None:
        raise process.CommandError(f"The run did not say where its rows spill:\n{output}")
    return "a file" if said[1] == "a file" else "host memory"


@dataclass
class Benchmark:
    plan: GpuPlan
    hotrow: Hotrow
    data_dir: Path
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def going_on_after(self, name: str) -> Iterator[None]:
        try:
            yield
        except process.CommandError as error:
            self.failures.append(name)
            print(f"{name} FAILED: {error}")

    def judge(self, size: int, target: str, is_met: bool) -> None:
        """The targets are for one kind of card, and say nothing about another."""
        if "H100" in self.hotrow.summary()["hardware"] and self.plan.workload == "mlperf":
            print(f"batch {size}, target of {target}: {'met' if is_met else 'MISSED'}")

    def train(self, name: str, workload: Workload, precision: str) -> tuple[float, float]:
        """Returns the rate and the loss."""
        run, _ = self.hotrow.train(workload, precision, self.data_dir)
        print(
            f"batch {workload.batch_size}, hotrow {name}, {sum(workload.table_rows):,} rows: "
            f"{run.samples_per_second:,.0f} samples/s, loss {run.loss:.4f}"
        )
        if self.hotrow.summary()["spill"]:
            raise process.CommandError("its tables did not fit, and spilled. Lower --most_rows.")
        return run.samples_per_second, run.loss

    def rates(self) -> None:
        with self.going_on_after("ceiling"):
            ceiling = self.hotrow.ceiling("bf16")
            print(f"best bf16 product: {ceiling['gflops']:,.0f} GFLOP/s on {ceiling['hardware']}")
        losses: dict[Workload, float] = {}
        for size in self.plan.batch_sizes:
            for variant in self.plan.variants(size):
                with self.going_on_after(f"batch {size}, hotrow {variant.name}"):
                    rate, loss = self.train(variant.name, variant.workload, variant.precision)
                    if not math.isclose(
                        loss, losses.setdefault(variant.workload, loss), rel_tol=0.1
                    ):
                        raise process.CommandError("the two precisions' losses are far apart")
                    if variant.name == "bf16":
                        target = f"{LEAST_SAMPLES_PER_SECOND:,} samples/s"
                        self.judge(size, target, rate >= LEAST_SAMPLES_PER_SECOND)
        for workload in map(self.plan.standard, self.plan.batch_sizes):
            with self.going_on_after(f"batch {workload.batch_size}, profile"):
                short = replace(workload, steps=min(PROFILED_STEPS, workload.steps))
                print(self.hotrow.profile(short, "bf16", self.data_dir))

    def peer_rate(self, workload: Workload) -> float:
        """That of its fastest mode."""
        options = flags(
            data_dir=self.data_dir,
            device=self.hotrow.device,
            workload=self.plan.workload,
            most_rows=max(workload.table_rows),
            batch_size=workload.batch_size,
            steps=min(PEER_STEPS, workload.steps),
        )
        command = [*process.python("gpu_training.peer"), *options]
        command += ["--modes", *self.plan.peer_modes]
        # At the larger batch the peer all but fills 80 GB.
        environment = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", **os.environ}
        environment = process.environment_with(environment)
        rates = []
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as peer:
            for result in map(json.loads, peer.stdout or []):
                rates.append(float(result["samples_per_second"]))
                name = f"PyTorch {result['version']} {result['mode']} bf16"
                print(f"batch {workload.batch_size}, {name}: {rates[-1]:,.0f} samples/s")
        if peer.returncode != 0:
            raise process.CommandError(f"it ended with status {peer.returncode}")
        return max(rates)

    def peer(self) -> None:
        for size in self.plan.batch_sizes:
            with self.going_on_after(f"batch {size}, against PyTorch"):
                workload = self.plan.standard(size)
                speedup = self.train("bf16", workload, "bf16")[0] / self.peer_rate(workload)
                print(f"batch {size}, hotrow has {speedup:.2f} times PyTorch's speed")
                self.judge(size, f"{LEAST_SPEEDUP} times PyTorch", speedup >= LEAST_SPEEDUP)

    def spill(self) -> None:
        """With a tenth of the touched rows on the device."""
        workload = self.plan.standard(self.plan.batch_sizes[0])
        spilling = Spilling(self.hotrow, self.data_dir, None)
        budget = spilling.budget_for_a_tenth(workload)
        resident, loss = self.train("bf16", workload, "bf16")
        store = spill_store(process.run(spilling.command(workload, "bf16", budget)).stdout)
        rate = spilling.last_rate(loss)
        print(
            f"batch {workload.batch_size}, hotrow bf16 spilling to {store}: "
            f"{rate:,.0f} samples/s, {rate / resident:.1%} of the resident speed"
        )

    def hstu(self) -> None:
        """All eager runs come first, since compiling may use up the stage's time."""
        rates = {}
        for name in self.plan.hstu_shapes:
            with self.going_on_after(f"HSTU {name}"):
                log = self.data_dir.with_name(f"{name}.csv")
                SHAPES[name].write_log(log)
                rates[name] = SHAPES[name].train(self.hotrow, log, "bf16")[
                    "steady_samples_per_second"
                ]
                print(f"HSTU {name}, hotrow bf16: {rates[name]:,.0f} histories/s")
        for mode, (name, rate) in itertools.product(self.plan.peer_modes, rates.items()):
            with self.going_on_after(f"HSTU {name}, PyTorch {mode}"):
                options = flags(shape=name, device=self.hotrow.device, mode=mode)
                peer = json.loads(
                    process.run([*process.python("recommending.torch_peer"), *options]).stdout
                )
                theirs = peer["samples_per_second"]
                print(
                    f"HSTU {name}, PyTorch {peer['version']} {mode} bf16: {theirs:,.0f} "
                    f"histories/s; hotrow has {rate / theirs:.2f} times that"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotrow", type=Path, required=True, help="the hotrow binary")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the benchmark itself")
    GpuPlan.add_options(parser)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--rates", action="store_true", help="only time hotrow, in each variant")
    only.add_argument("--peer", action="store_true", help="only compare it with PyTorch")
    only.add_argument("--spill", action="store_true", help="only spill rows from the device")
    only.add_argument("--hstu", action="store_true", help="only compare HSTU with PyTorch's")
    args = parser.parse_args()
    plan = GpuPlan.of(args)
    if args.spill:
        # A tenth of the rows would not hold a larger batch's.
        samples = min(plan.samples, MOST_SPILLING_SAMPLES)
        plan = replace(plan, batch_sizes=[min(plan.batch_sizes)], samples=samples)

    with tempfile.TemporaryDirectory() as scratch:
        hotrow = Hotrow(args.hotrow.resolve(), Path(scratch) / "run", args.device)
        benchmark = Benchmark(plan, hotrow, Path(scratch) / "clicks")
        if args.hstu:
            benchmark.hstu()
        else:
            rows = plan.samples + (WARMUP_STEPS + 1) * max(plan.batch_sizes)
            hotrow.generate(benchmark.data_dir, rows)
        if not (args.peer or args.spill or args.hstu):
            benchmark.rates()
        if not (args.rates or args.spill or args.hstu):
            benchmark.peer()
        if args.spill:
            benchmark.spill()
    if benchmark.failures:
        sys.exit(f"error: these failed: {'; '.join(benchmark.failures)}")


if __name__ == "__main__":
    try:
        main()
    except (process.CommandError, OSError) as error:
        sys.exit(f"error: {error}")
