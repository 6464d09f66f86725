"""What the GPU benchmark trains. The GPU bundle reads this too, and checks the same models."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.workloads import GPU_WORKLOADS, Workload
from recommending.shapes import SHAPES

# With Adagrad's state, mlperf's fp32 tables then take 55 GB. The narrow ones take 53 GB uncut.
MOST_FP32_ROWS = 10_000_000


@dataclass(frozen=True)
class Variant:
    name: str
    precision: str
    workload: Workload


@dataclass(frozen=True)
class GpuPlan:
    workload: str
    batch_sizes: Sequence[int]
    most_rows: int | None
    samples: int
    peer_modes: Sequence[str]
    hstu_shapes: Sequence[str]

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--workload", choices=GPU_WORKLOADS, default="mlperf")
        parser.add_argument("--batch_sizes", type=int, nargs="+", default=[8192, 55_296])
        parser.add_argument(
            "--most_rows", type=int, help="of a table [10 million fp32 rows, or all bf16 ones]"
        )
        parser.add_argument("--samples", type=int, default=5_000_000, help="for each timed run")
        modes = ["eager", "compiled"]
        parser.add_argument("--peer_modes", nargs="+", choices=modes, default=modes)
        parser.add_argument(
            "--hstu_shapes", nargs="+", choices=SHAPES, default=["research", "mlperf_width"]
        )

    @staticmethod
    def of(args: argparse.Namespace) -> "GpuPlan":
        return GpuPlan(
            args.workload,
            args.batch_sizes,
            args.most_rows,
            args.samples,
            args.peer_modes,
            args.hstu_shapes,
        )

    def uncut(self, batch_size: int) -> Workload:
        steps = max(self.samples // batch_size, 1)
        return replace(GPU_WORKLOADS[self.workload], batch_size=batch_size, steps=steps)

    def standard(self, batch_size: int) -> Workload:
        """With fp32 rows and Adagrad, as MLPerf's reference trains."""
        return self.uncut(batch_size).cut_to(self.most_rows or MOST_FP32_ROWS)

    def variants(self, batch_size: int) -> list[Variant]:
        standard = self.standard(batch_size)
        narrow = replace(standard if self.most_rows else self.uncut(batch_size), narrow_rows=True)
        return [
            Variant("bf16", "bf16", standard),
            Variant("tf32", "tf32", standard),
            Variant("bf16-rows", "bf16", narrow),
        ]
