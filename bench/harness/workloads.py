"""The models that the benchmark trains. hotrow and its peer both take them from here."""

from dataclasses import dataclass, replace

PRECISIONS = ("fp32", "bf16")
WARMUP_STEPS = 2  # As many as hotrow's steady_samples_per_second leaves out.
DENSE_FEATURES = 13
ADAGRAD_EPS = 1e-8
TRAIN_STEM = "day_0"

CRITEO_TABLE_ROWS = (
    40_000_000, 39060, 17295, 7424, 20265, 3, 7122, 1543, 63, 40_000_000, 3067956, 405282, 10,
    2209, 11938, 155, 4, 976, 14, 40_000_000, 40_000_000, 40_000_000, 590152, 12973, 108, 36,
)  # fmt: skip
CAPPED_TABLE_ROWS = tuple(min(rows, 1_000_000) for rows in CRITEO_TABLE_ROWS)
MLPERF_BAG_SIZES = (
    3, 2, 1, 2, 6, 1, 1, 1, 1, 7, 3, 8, 1, 6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1,
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Workload:
    """A DCNv2 model trained with Adagrad."""

    name: str
    steps: int  # Timed steps, after the warm-up.
    learning_rate: float
    embedding_dim: int
    dense_layers: tuple[int, ...]
    over_layers: tuple[int, ...]
    dcn_layers: int
    dcn_rank: int
    table_rows: tuple[int, ...] = CAPPED_TABLE_ROWS
    bag_sizes: tuple[int, ...] = (1,) * len(CAPPED_TABLE_ROWS)
    batch_size: int = 2048
    # bf16 rows with row-wise Adagrad, in place of fp32 rows with Adagrad. No peer has these.
    narrow_rows: bool = False
    is_parallel: bool = False  # The top MLP runs beside the cross layers, with dropout.
    dropout: float = 0

    @property
    def total_steps(self) -> int:
        return WARMUP_STEPS + self.steps

    @property
    def row_bytes(self) -> int:
        """Weights, Adagrad's state and the mark of a touched row."""
        return 2 * self.embedding_dim + 5 if self.narrow_rows else 8 * self.embedding_dim + 1

    def cut_to(self, most_rows: int) -> "Workload":
        return replace(self, table_rows=tuple(min(rows, most_rows) for rows in self.table_rows))


MLPERF = Workload(
    name="mlperf",
    steps=20,
    learning_rate=0.004,
    embedding_dim=128,
    dense_layers=(512, 256, 128),
    over_layers=(1024, 1024, 512, 256, 1),
    dcn_layers=3,
    dcn_rank=512,
    bag_sizes=MLPERF_BAG_SIZES,
)
SMALL = Workload(
    name="small",
    steps=200,
    learning_rate=0.01,
    embedding_dim=16,
    dense_layers=(64, 16),
    over_layers=(128, 64, 1),
    dcn_layers=2,
    dcn_rank=32,
)
# What the recipe chooses for 2 M rows of these 39 columns, with about as many embedding rows.
RECIPE = replace(
    SMALL,
    name="recipe",
    learning_rate=0.02,
    over_layers=(256, 128, 1),
    dcn_rank=64,
    is_parallel=True,
    dropout=0.1,
).cut_to(30_000)
WORKLOADS = {workload.name: workload for workload in (MLPERF, SMALL, RECIPE)}

# The comparison on several ranks of one thread each. The batch size is one rank's.
RANKS = 2
RANKS_WORKLOAD = replace(MLPERF, steps=4)
RANKS_PRECISION = "fp32"

# A tenth of the rows that it touches must hold a batch's, which takes over 30 steps.
SPILL_WORKLOAD = replace(MLPERF, steps=200)
UNCUT = replace(MLPERF, name="uncut", table_rows=CRITEO_TABLE_ROWS, steps=50 - WARMUP_STEPS)
UNCUT_BUDGET = 4 << 30

# The GPU benchmark's, before it cuts their tables. The small one rehearses it on a CPU.
GPU_WORKLOADS = {
    "mlperf": replace(MLPERF, table_rows=CRITEO_TABLE_ROWS),
    "small": replace(
        SMALL, table_rows=CRITEO_TABLE_ROWS, bag_sizes=MLPERF_BAG_SIZES, learning_rate=0.004
    ),
}
