"""The models, optimisers and batches that the parity fixtures cover."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

STEPS = 10
BATCH_SIZE = 19
LAST_BATCH_SIZE = 7
LARGEST_BAG = 4
DROPOUT_SEED = 11


@dataclass(frozen=True)
class Task:
    kind: str
    weight: float = 1.0
    classes: int = 0
    highest: float = 1e30  # A larger target counts as this.


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What TorchRec's trainer does not have."""

    parallel: bool = False
    normalization: str = ""
    dropout: float = 0.0
    embedding_regularizer: float = 0.0
    logit_shift: float = 0.0
    weighted: bool = False
    tasks: tuple[Task, ...] = ()  # Without any, each output is a label of 0 or 1.
    multi_task: str = ""
    experts: int = 3
    last_batch_size: int = LAST_BATCH_SIZE


@dataclass(frozen=True, kw_only=True)
class Case(Extras):
    interaction: str
    optimizer: str
    eps: float = 1e-8
    clip_grad_norm: float = 0.0
    learning_rates: tuple[float, ...]
    embedding_dim: int
    dense_features: int = 13
    table_rows: tuple[int, ...] = (7, 3, 41, 11, 5)
    pooling: tuple[str, ...] = ("sum",) * 5
    dense_layers: tuple[int, ...]
    over_layers: tuple[int, ...]
    dcn_layers: int = 0
    dcn_rank: int = 0
    branch1_layers: tuple[int, ...] = ()
    branch2_layers: tuple[int, ...] = ()

    def metadata(self) -> dict[str, object]:
        """Every field, but for the extras that it does not use."""
        unused = asdict(Extras()).items()
        return {name: value for name, value in asdict(self).items() if (name, value) not in unused}

    def fits_torchrec(self) -> bool:
        """Whether one of TorchRec's model classes is this model."""
        full_rank = self.interaction == "dcn" and self.dcn_rank == 0
        extended = full_rank or self.parallel or self.normalization or self.dropout
        extended = extended or self.interaction == "deepfm" or self.multi_task
        return bool(self.table_rows and self.dense_features and not extended)


@dataclass(frozen=True)
class Batch:
    dense: torch.Tensor
    labels: torch.Tensor
    offsets: torch.Tensor  # Feature-major, as in a KeyedJaggedTensor.
    ids: torch.Tensor
    weights: torch.Tensor | None = None


def original(dim: int, **training) -> Case:
    return Case(
        interaction="original",
        embedding_dim=dim,
        dense_layers=(17, dim),
        over_layers=(33, 9, 1),
        **training,
    )


def dcn(dim: int, **training) -> Case:
    wide = dim > 8  # Thinner layers keep the file small.
    return Case(
        interaction="dcn",
        embedding_dim=dim,
        dense_layers=(9, dim),
        over_layers=(7, 1) if wide else (19, 7, 1),
        dcn_layers=2 if wide else 3,
        dcn_rank=3 if wide else 5,
        **training,
    )


def projection(dim: int, **training) -> Case:
    # The two branches differ in depth and width, so that swapping them fails.
    return Case(
        interaction="projection",
        embedding_dim=dim,
        dense_layers=(9, dim),
        over_layers=(17, 7, 1),
        branch1_layers=(13, 3 * dim),
        branch2_layers=(2 * dim,),
        **training,
    )


def small_dcn(**options) -> Case:
    sizes = {
        "dense_features": 3,
        "table_rows": (7, 3, 41),
        "pooling": ("sum", "mean", "sum"),
        "dense_layers": (9, 4),
        "over_layers": (24, 9, 1),
    }
    return Case(interaction="dcn", embedding_dim=4, dcn_layers=2, **(sizes | options))


def constant(rate: float) -> tuple[float, ...]:
    return (rate,) * STEPS


SGD = {"optimizer": "sgd", "learning_rates": constant(0.25)}
GENTLE_SGD = {"optimizer": "sgd", "learning_rates": constant(0.1)}
ADAGRAD = {"optimizer": "adagrad", "learning_rates": constant(0.02)}
WARMUP_AND_DECAY = (0.008, 0.016, 0.024, 0.032, 0.04, 0.029, 0.02, 0.013, 0.007, 0.003)

EVERY_TASK = (
    Task("binary"),
    Task("multiclass", 0.5, classes=4),
    Task("regression", 2.0, highest=1.0),
    Task("huber"),
    Task("poisson", 0.25),
    Task("tweedie", 0.5),
)


def with_tasks(tasks: tuple[Task, ...], hidden: tuple[int, ...] = (20, 9), **more) -> Case:
    return Case(
        interaction="dcn",
        embedding_dim=4,
        dense_layers=(12, 4),
        over_layers=(*hidden, sum(task.classes or 1 for task in tasks)),
        dcn_layers=1,
        dcn_rank=3,
        tasks=tasks,
        **more,
    )


CASES = {
    "original_sgd": original(20, **SGD),
    "original_adagrad": original(8, **ADAGRAD),
    "dcn_sgd": dcn(8, **SGD),
    "dcn_adagrad": dcn(20, **ADAGRAD),
    "projection_sgd": projection(8, **SGD),
    "projection_adagrad": projection(8, **ADAGRAD),
    "mean_bags": original(20, pooling=("mean", "sum", "mean", "mean", "sum"), **SGD),
    # An eps near the size of the gradients shows whether it is honoured, and where it is added.
    "rowwise_adagrad": dcn(
        20, optimizer="rowwise_adagrad", eps=1e-4, learning_rates=constant(0.02)
    ),
    "adam": original(20, optimizer="adam", eps=1e-5, learning_rates=constant(0.01)),
    "clip_sgd": original(20, clip_grad_norm=0.45, **SGD),
    "clip_adagrad": dcn(8, clip_grad_norm=0.42, **ADAGRAD),
    "rate_schedule": dcn(8, optimizer="adagrad", learning_rates=WARMUP_AND_DECAY),
    "weighted_labels": small_dcn(
        dcn_rank=3, over_layers=(11, 3), weighted=True, logit_shift=0.7, **SGD
    ),
    "full_rank": small_dcn(embedding_regularizer=0.05, **GENTLE_SGD),
    "parallel_sparse_only": small_dcn(
        parallel=True,
        dropout=0.25,
        embedding_regularizer=0.01,
        dense_features=0,
        optimizer="adam",
        eps=1e-5,
        learning_rates=constant(0.01),
    ),
    "layer_norm": small_dcn(
        dcn_rank=3,
        parallel=True,
        normalization="layer",
        dropout=0.125,
        embedding_regularizer=0.2,
        clip_grad_norm=1.1,
        **GENTLE_SGD,
    ),
    "batch_norm": small_dcn(
        parallel=True, normalization="batch", dropout=0.25, last_batch_size=17, **GENTLE_SGD
    ),
    "dense_only": small_dcn(table_rows=(), pooling=(), dropout=0.5, **GENTLE_SGD),
    # Its last batch leaves some ranks with no rows.
    "batch_norm_ragged": small_dcn(normalization="batch", last_batch_size=2, eps=1e-3, **ADAGRAD),
    "deepfm": Case(
        interaction="deepfm",
        embedding_dim=6,
        pooling=("sum", "mean", "sum", "mean", "sum"),
        dense_layers=(16, 6),
        over_layers=(20, 9, 1),
        **GENTLE_SGD,
    ),
    "deepfm_labels": Case(
        interaction="deepfm",
        embedding_dim=4,
        dense_layers=(4,),
        over_layers=(12, 3),
        dropout=0.25,
        eps=1e-3,
        **ADAGRAD,
    ),
    "every_task": with_tasks(EVERY_TASK, parallel=True, weighted=True, **GENTLE_SGD),
    "towers": with_tasks(
        EVERY_TASK, multi_task="towers", parallel=True, dropout=0.25, eps=1e-3, **ADAGRAD
    ),
    "towers_batch_norm": with_tasks(
        EVERY_TASK[:3], (7,), multi_task="towers", normalization="batch", eps=1e-3, **ADAGRAD
    ),
    "mmoe": with_tasks(EVERY_TASK[:3], multi_task="mmoe", parallel=True, eps=1e-3, **ADAGRAD),
    "ple": with_tasks(EVERY_TASK[1:3], (8, 5), multi_task="ple", experts=2, eps=1e-3, **ADAGRAD),
    "esmm": with_tasks(
        (Task("binary"), Task("binary"), Task("huber")),
        multi_task="esmm",
        parallel=True,
        **GENTLE_SGD,
    ),
}


def labels_of_tasks(tasks: tuple[Task, ...], signal: np.ndarray, random) -> np.ndarray:
    """A fifth of them are missing, and binary ones may be soft."""
    columns = []
    for task in tasks:
        value = signal + random.standard_normal(len(signal))
        columns.append(
            {
                "binary": value.clip(0, 1),
                "multiclass": np.floor(value) % max(task.classes, 1),
                "poisson": value.clip(0).round(),
                "tweedie": value.clip(0),
            }.get(task.kind, value)
        )
    labels = np.column_stack(columns)
    return np.where(random.random(labels.shape) < 0.2, np.nan, labels)


def make_batches(case: Case, seed: int) -> list[Batch]:
    """Bags of 0 to 4 ids from so few rows that they repeat within and across bags."""
    random = np.random.RandomState(seed)
    # Two thirds of a large table are never touched; its last row is.
    usable_rows = [np.arange(rows - 1, -1, -3 if rows > 20 else -1) for rows in case.table_rows]
    batches = []
    for size in (BATCH_SIZE,) * (STEPS - 1) + (case.last_batch_size,):
        dense = random.standard_normal((size, case.dense_features))
        noise = random.standard_normal((size, case.over_layers[-1]))
        labels = (dense[:, :1].sum(axis=1, keepdims=True) + noise > 0.3).squeeze()
        if case.tasks:
            labels = labels_of_tasks(case.tasks, dense[:, 0], random)
        lengths = random.randint(0, LARGEST_BAG + 1, (len(usable_rows), size))
        ids = [random.choice(rows, n.sum()) for rows, n in zip(usable_rows, lengths, strict=True)]
        batches.append(
            Batch(
                dense=torch.tensor(dense, dtype=torch.float32),
                labels=torch.tensor(labels, dtype=torch.float32),
                offsets=torch.tensor(np.concatenate([[0], lengths.cumsum()])),
                ids=torch.tensor(np.concatenate([np.zeros(0, np.int64), *ids])),
                weights=torch.tensor(random.randint(0, 8, size) / 4).float()
                if case.weighted
                else None,
            )
        )
    return batches
