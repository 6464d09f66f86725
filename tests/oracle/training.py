"""The reference training loop: PyTorch's autograd, clipping and optimisers."""

from dataclasses import dataclass

import torch
from cases import Batch, Case, Task
from models import saved_tensors, sparse_features
from torch.nn import functional
from torchrec import KeyedJaggedTensor
from torchrec.models.dlrm import DLRM
from torchrec.optim import RowWiseAdagrad

# For each name, the optimiser of the tables and that of the dense layers.
OPTIMIZERS = {
    "sgd": (torch.optim.SGD, torch.optim.SGD),
    "adagrad": (torch.optim.Adagrad, torch.optim.Adagrad),
    "rowwise_adagrad": (RowWiseAdagrad, torch.optim.Adagrad),
    "adam": (torch.optim.Adam, torch.optim.Adam),
}


@dataclass(frozen=True)
class Run:
    tensors: dict[str, torch.Tensor]  # Each step's logits and loss, and the final parameters.
    gradient_norms: list[float]  # Before clipping; empty if the case does not clip.


def optimizer_options(case: Case) -> dict[str, float]:
    rate = {"lr": case.learning_rates[0]}
    return rate if case.optimizer == "sgd" else rate | {"eps": case.eps}


def step_batch_rows_only(adam: torch.optim.Adam, features: KeyedJaggedTensor) -> None:
    """Lazy Adam: a full step, then rows outside the batch get their old values back."""
    tables = adam.param_groups[0]["params"]
    saved = []
    for table, ids in zip(tables, features.to_dict().values(), strict=True):
        absent = torch.ones(len(table), dtype=torch.bool)
        absent[ids.values()] = False
        # Before the first step there are no moments, and a zero gradient leaves them at zero.
        moments = [value for key, value in adam.state[table].items() if key != "step"]
        saved += [(tensor, absent, tensor[absent]) for tensor in (table.data, *moments)]
    adam.step()
    for tensor, absent, old in saved:
        tensor[absent] = old


def task_losses(task: Task, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """For each row. The log links have half their deviance."""
    if task.kind == "multiclass":
        return functional.cross_entropy(outputs, labels.long(), reduction="none")
    z, y = outputs[:, 0], labels.clamp(max=task.highest)
    if task.kind == "poisson":
        return functional.poisson_nll_loss(z, y, reduction="none") + torch.xlogy(y, y) - y
    if task.kind == "tweedie":
        mean, p = z.exp(), 1.5
        return (
            y ** (2 - p) / (1 - p) / (2 - p)
            - y * mean ** (1 - p) / (1 - p)
            + mean ** (2 - p) / (2 - p)
        )
    if task.kind == "regression":
        return functional.mse_loss(z, y, reduction="none") / 2
    loss = (
        functional.huber_loss
        if task.kind == "huber"
        else functional.binary_cross_entropy_with_logits
    )
    return loss(z, y, reduction="none")


def mixed_loss(logits: torch.Tensor, case: Case, batch: Batch) -> torch.Tensor:
    weights = torch.ones(len(logits)) if batch.weights is None else batch.weights
    parts = logits.split([task.classes or 1 for task in case.tasks], dim=1)
    total = logits.new_zeros(())
    for task, outputs, labels in zip(case.tasks, parts, batch.labels.T, strict=True):
        known = ~labels.isnan()
        losses = task_losses(task, outputs[known], labels[known].to(logits.dtype))
        total = total + task.weight * (weights[known] * losses).sum()
    return total / batch.labels.numel()


def mean_loss(logits: torch.Tensor, case: Case, batch: Batch) -> torch.Tensor:
    if case.tasks:
        return mixed_loss(logits, case, batch)
    weights = None if batch.weights is None else batch.weights.to(logits.dtype).unsqueeze(1)
    labels = batch.labels.to(logits.dtype).view(len(logits), -1)
    return functional.binary_cross_entropy_with_logits(
        logits.view_as(labels) + case.logit_shift, labels, weights
    )


def penalty(
    tables: list[torch.Tensor], case: Case, features: KeyedJaggedTensor
) -> torch.Tensor | float:
    if not case.embedding_regularizer:
        return 0.0
    used = zip(tables, features.to_dict().values(), strict=True)
    squares = sum(table[ids.values().unique()].square().sum() for table, ids in used)
    return case.embedding_regularizer / 2 * squares


def train(model: DLRM, case: Case, batches: list[Batch]) -> Run:
    tables = list(model.sparse_arch.parameters())
    dense = [p for name, p in model.named_parameters() if not name.startswith("sparse_arch.")]
    table_type, dense_type = OPTIMIZERS[case.optimizer]
    table_optimizer = table_type([{"params": tables}], **optimizer_options(case))
    dense_optimizer = dense_type(dense, **optimizer_options(case))
    dtype = dense[0].dtype

    run = Run({}, [])
    for step, (batch, rate) in enumerate(zip(batches, case.learning_rates, strict=True)):
        features = sparse_features(case, batch)
        logits = model(batch.dense.to(dtype), features).squeeze(1)
        loss = mean_loss(logits, case, batch)
        run.tensors[f"step{step}/logits"] = logits.detach()
        run.tensors[f"step{step}/loss"] = loss.detach().reshape(1)

        model.zero_grad()
        (loss + penalty(tables, case, features)).backward()
        if case.clip_grad_norm:
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), case.clip_grad_norm)
            run.gradient_norms.append(norm.item())
        table_optimizer.param_groups[0]["lr"] = dense_optimizer.param_groups[0]["lr"] = rate
        dense_optimizer.step()
        if case.optimizer == "adam":
            step_batch_rows_only(table_optimizer, features)
        else:
            table_optimizer.step()

    run.tensors.update({f"final/{name}": value for name, value in saved_tensors(model).items()})
    if not case.fits_torchrec():
        first = batches[0]
        logits = model.eval()(first.dense.to(dtype), sparse_features(case, first))
        run.tensors["trained/logits"] = logits.detach()
    return run
