"""What one repeat of the benchmark measures, and the ratios that follow from it."""

from dataclasses import dataclass
from typing import Generic, TypeVar


@dataclass(frozen=True)
class Ceiling:
    hotrow_gflops: float
    peer_gflops: float
    hardware: str
    native: bool  # Whether the machine has instructions for this precision.

    @property
    def gflops(self) -> float:
        return max(self.hotrow_gflops, self.peer_gflops)


@dataclass(frozen=True)
class Training:
    samples_per_second: float  # After the warm-up.
    seconds_to_first_step: float
    peak_bytes: int
    loss: float


@dataclass(frozen=True)
class ModelCost:
    flops_per_sample: float
    needed_bytes: int  # Parameters, optimiser state and one batch's activations.


@dataclass(frozen=True)
class Repeat:
    """Runs made back to back, so that their ratios survive a drift in the machine's speed."""

    ceiling: Ceiling
    cost: ModelCost
    hotrow: Training
    peer: Training

    @property
    def speedup(self) -> float:
        return self.hotrow.samples_per_second / self.peer.samples_per_second

    @property
    def peak_over_needed(self) -> float:
        return self.hotrow.peak_bytes / self.cost.needed_bytes

    def share_of_ceiling(self, training: Training) -> float:
        flops_per_second = training.samples_per_second * self.cost.flops_per_sample
        return flops_per_second / (self.ceiling.gflops * 1e9)


@dataclass(frozen=True)
class Rate:
    samples_per_second: float  # After the warm-up, over all ranks.
    loss: float


@dataclass(frozen=True)
class RanksRepeat:
    """Back to back too. Every rank has one thread and a batch of the same size."""

    ranks: int
    one_rank: Rate
    hotrow: Rate
    peer: Rate
    exchanged_bytes_per_sample: float  # Sent by all of hotrow's ranks.

    @property
    def scaling(self) -> float:
        return self.hotrow.samples_per_second / (self.ranks * self.one_rank.samples_per_second)

    @property
    def speedup(self) -> float:
        return self.hotrow.samples_per_second / self.peer.samples_per_second


@dataclass(frozen=True)
class Prepared:
    seconds: float  # From the start of the process to its end, with the files on the disk.
    peak_bytes: int


@dataclass(frozen=True)
class PrepareRepeat:
    """From text to shuffled .npy files with contiguous ids."""

    rows: int
    day_bytes: int  # Of one text file.
    budget_bytes: int
    full: Prepared
    tenth: Prepared  # Of the rows.
    bounded: Prepared  # All rows, within the budget.
    peer_rows_per_second: float

    @property
    def rows_per_second(self) -> float:
        return self.rows / self.full.seconds


@dataclass(frozen=True)
class ReadRepeat:
    """Rows a second: read by one thread, and taken by the trainer on all."""

    in_order: float
    shuffled: float
    trainer: float


@dataclass(frozen=True)
class SpillRepeat:
    """Samples a second with all rows resident, with a tenth, and with that under a memory cap."""

    resident: float
    spilled: float
    capped: float
    resident_share: float  # Of the touched rows.
    fetched_share: float  # Of each batch's rows.
    file_bytes: int


@dataclass(frozen=True)
class UncutRepeat:
    seconds_to_first_step: float
    samples_per_second: float
    peak_bytes: int
    planned_bytes: int


@dataclass(frozen=True)
class WrappedRepeat:
    """A PyTorch model with hotrow's tables, and with its own sparse or dense gradients."""

    wrapped: Rate
    sparse: Rate
    dense: Rate


@dataclass(frozen=True)
class Scoring:
    rows_per_second: float  # In batches.
    median_seconds: float  # Of one row alone.
    p99_seconds: float
    mean_score: float


@dataclass(frozen=True)
class PredictRepeat:
    hotrow: Scoring
    peer: Scoring


AnyRepeat = TypeVar(
    "AnyRepeat",
    bound=Repeat
    | RanksRepeat
    | PrepareRepeat
    | ReadRepeat
    | SpillRepeat
    | UncutRepeat
    | WrappedRepeat
    | PredictRepeat,
)


@dataclass(frozen=True)
class Comparison(Generic[AnyRepeat]):
    workload: str
    precision: str
    repeats: list[AnyRepeat]
