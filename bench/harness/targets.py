"""The speed and memory that hotrow aims for on a CPU."""

import operator
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from harness.results import (
    AnyRepeat,
    Comparison,
    PredictRepeat,
    PrepareRepeat,
    RanksRepeat,
    ReadRepeat,
    Repeat,
    SpillRepeat,
    UncutRepeat,
    WrappedRepeat,
)
from harness.workloads import RANKS

HAS_AMX = "amx_bf16" in Path("/proc/cpuinfo").read_text()
LEAST_BF16_GAIN = 1.5  # Over fp32.
RELATIONS = {">=": operator.ge, "<=": operator.le}


@dataclass(frozen=True)
class Figure(Generic[AnyRepeat]):
    name: str
    template: str
    of_repeat: Callable[[AnyRepeat], float]

    def median(self, comparison: Comparison[AnyRepeat]) -> float:
        return statistics.median(map(self.of_repeat, comparison.repeats))


@dataclass(frozen=True)
class Target(Generic[AnyRepeat]):
    figure: Figure[AnyRepeat]
    relation: str
    bound: float
    workload: str | None = None  # None stands for all.
    precision: str | None = None

    def applies_to(self, comparison: Comparison[AnyRepeat]) -> bool:
        right_workload = self.workload in (None, comparison.workload)
        return right_workload and self.precision in (None, comparison.precision)

    def is_met_by(self, comparison: Comparison[AnyRepeat]) -> bool:
        return bool(RELATIONS[self.relation](self.figure.median(comparison), self.bound))


SPEEDUP = Figure[Repeat]("hotrow / peer", "{:.2f}x", lambda r: r.speedup)
SHARE_OF_CEILING = Figure[Repeat](
    "share of ceiling, hotrow", "{:.1%}", lambda r: r.share_of_ceiling(r.hotrow)
)
PEAK_OVER_NEEDED = Figure[Repeat](
    "peak / needed memory, hotrow", "{:.3f}", lambda r: r.peak_over_needed
)
FIRST_STEP = Figure[Repeat](
    "first step, hotrow", "{:.2f} s", lambda r: r.hotrow.seconds_to_first_step
)

TARGETS = (
    Target(SHARE_OF_CEILING, ">=", 0.80, "mlperf", "fp32"),
    Target(SHARE_OF_CEILING, ">=", 0.45 if HAS_AMX else 0.85, "mlperf", "bf16"),
    Target(SPEEDUP, ">=", 2.0, "mlperf", "fp32"),
    Target(SPEEDUP, ">=", 1.3, "mlperf", "bf16"),
    *(Target(SPEEDUP, ">=", 4.0, name, "fp32") for name in ("small", "recipe")),
    *(Target(SPEEDUP, ">=", 6.0, name, "bf16") for name in ("small", "recipe")),
    *(Target(PEAK_OVER_NEEDED, "<=", 1.15, name) for name in ("mlperf", "small")),
    Target(FIRST_STEP, "<=", 2.0, "small"),
)

SCALING = Figure[RanksRepeat](
    f"{RANKS} ranks / ({RANKS} x 1 rank), hotrow", "{:.1%}", lambda r: r.scaling
)
RANKS_SPEEDUP = Figure[RanksRepeat](f"hotrow / peer, {RANKS} ranks", "{:.2f}x", lambda r: r.speedup)

RANKS_TARGETS = (Target(SCALING, ">=", 0.85), Target(RANKS_SPEEDUP, ">=", 1.5))

PREPARE_RATE = Figure[PrepareRepeat]("rows/s, hotrow", "{:,.0f}", lambda r: r.rows_per_second)
PREPARE_SPEEDUP = Figure[PrepareRepeat](
    "hotrow / peer", "{:.1f}x", lambda r: r.rows_per_second / r.peer_rows_per_second
)
PEAK_OVER_BUDGET = Figure[PrepareRepeat](
    "peak memory / budget", "{:.3f}", lambda r: r.bounded.peak_bytes / r.budget_bytes
)
GROWTH = Figure[PrepareRepeat](
    "time / time for a tenth of the rows", "{:.1f}", lambda r: r.full.seconds / r.tenth.seconds
)
PREPARE_TARGETS = (
    Target(PREPARE_RATE, ">=", 1e6),
    Target(PREPARE_SPEEDUP, ">=", 30),
    Target(PEAK_OVER_BUDGET, "<=", 1),
    Target(GROWTH, "<=", 13),
)

READER_HEADROOM = Figure[ReadRepeat](
    "slower order / trainer", "{:.1f}x", lambda r: min(r.in_order, r.shuffled) / r.trainer
)
READER_TARGETS = (Target(READER_HEADROOM, ">=", 1),)

SPILLED_SPEED = Figure[SpillRepeat](
    "spilled / resident", "{:.1%}", lambda r: r.spilled / r.resident
)
CAPPED_SPEED = Figure[SpillRepeat](
    "spilled under a memory cap / resident", "{:.1%}", lambda r: r.capped / r.resident
)
SPILL_TARGETS = (Target(SPILLED_SPEED, ">=", 0.6), Target(CAPPED_SPEED, ">=", 0.35))

UNCUT_FIRST_STEP = Figure[UncutRepeat]("first step", "{:.1f} s", lambda r: r.seconds_to_first_step)
PEAK_OVER_PLAN = Figure[UncutRepeat](
    "peak memory / plan", "{:.3f}", lambda r: r.peak_bytes / r.planned_bytes
)
UNCUT_TARGETS = (
    Target(UNCUT_FIRST_STEP, "<=", 30),
    Target(PEAK_OVER_PLAN, "<=", 1),
    Target(PEAK_OVER_PLAN, ">=", 0.95),
)

OVER_SPARSE = Figure[WrappedRepeat](
    "wrapped / sparse=True",
    "{:.2f}x",
    lambda r: r.wrapped.samples_per_second / r.sparse.samples_per_second,
)
OVER_DENSE = Figure[WrappedRepeat](
    "wrapped / dense gradients",
    "{:.0f}x",
    lambda r: r.wrapped.samples_per_second / r.dense.samples_per_second,
)
WRAPPED_TARGETS = (Target(OVER_SPARSE, ">=", 2), Target(OVER_DENSE, ">=", 10))

PREDICT_SPEEDUP = Figure[PredictRepeat](
    "hotrow / peer", "{:.2f}x", lambda r: r.hotrow.rows_per_second / r.peer.rows_per_second
)
PREDICT_TARGETS = (Target(PREDICT_SPEEDUP, ">=", 2),)
