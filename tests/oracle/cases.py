"""The models, optimisers and batches that the parity fixtures cover."""

from dataclasses import dataclass

import numpy as np
import torch

STEPS = 10
BATCH_SIZES = (19,) * (STEPS - 1) + (7,)
LARGEST_BAG = 4


@dataclass(frozen=True, kw_only=True)
class Case:
    """Written field for field into a fixture's metadata."""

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


@dataclass(frozen=True)
class Batch:
    dense: torch.Tensor
    labels: torch.Tensor
    offsets: torch.Tensor  # Feature-major, as in a KeyedJaggedTensor.
    ids: torch.Tensor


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


def constant(rate: float) -> tuple[float, ...]:
    return (rate,) * STEPS


SGD = {"optimizer": "sgd", "learning_rates": constant(0.25)}
ADAGRAD = {"optimizer": "adagrad", "learning_rates": constant(0.02)}
WARMUP_AND_DECAY = (0.008, 0.016, 0.024, 0.032, 0.04, 0.029, 0.02, 0.013, 0.007, 0.003)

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
}


def make_batches(case: Case, seed: int) -> list[Batch]:
    """Bags of 0 to 4 ids from so few rows that they repeat within and across bags."""
    random = np.random.RandomState(seed)
    # Two thirds of a large table are never touched; its last row is.
    usable_rows = [np.arange(rows - 1, -1, -3 if rows > 20 else -1) for rows in case.table_rows]
    batches = []
    for size in BATCH_SIZES:
        dense = random.standard_normal((size, case.dense_features))
        labels = dense[:, 0] + random.standard_normal(size) > 0.3
        lengths = random.randint(0, LARGEST_BAG + 1, (len(usable_rows), size))
        ids = [random.choice(rows, n.sum()) for rows, n in zip(usable_rows, lengths, strict=True)]
        batches.append(
            Batch(
                dense=torch.tensor(dense, dtype=torch.float32),
                labels=torch.tensor(labels, dtype=torch.float32),
                offsets=torch.tensor(np.concatenate([[0], lengths.cumsum()])),
                ids=torch.tensor(np.concatenate(ids)),
            )
        )
    return batches
