"""Trains the GPU workload in plain PyTorch, eager and then compiled. Prints a JSON line each.

Tables are nn.EmbeddingBag with sparse gradients, which torch.compile does not take, so it gets the
dense part and the loss. Every batch is expanded and on the device before the clock starts.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from cpu_training.peer_batches import read_batches
from harness.workloads import ADAGRAD_EPS, DENSE_FEATURES, GPU_WORKLOADS, WARMUP_STEPS, Workload

Tensors = Sequence[torch.Tensor]
DeviceBatch = tuple[torch.Tensor, Tensors, torch.Tensor]  # Dense values, ids, labels.
LossFunction = Callable[[torch.Tensor, Tensors, torch.Tensor], torch.Tensor]


def relu_layers(*widths: int) -> list[torch.nn.Module]:
    pairs = pairwise(widths)
    return [layer for pair in pairs for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]


def build_dense(workload: Workload) -> tuple[torch.nn.Module, LossFunction]:
    width = workload.embedding_dim * (1 + len(workload.table_rows))
    rank = workload.dcn_rank
    *hidden, labels = workload.over_layers
    bottom = torch.nn.Sequential(*relu_layers(DENSE_FEATURES, *workload.dense_layers))
    crosses = [
        torch.nn.Sequential(torch.nn.Linear(width, rank, bias=False), torch.nn.Linear(rank, width))
        for _ in range(workload.dcn_layers)
    ]
    top = torch.nn.Sequential(*relu_layers(width, *hidden), torch.nn.Linear(hidden[-1], labels))

    def loss(dense: torch.Tensor, pooled: Tensors, clicks: torch.Tensor) -> torch.Tensor:
        with torch.autocast(dense.device.type, torch.bfloat16):
            # Without the cast, the cross layers' element-wise work would run in fp32.
            x0 = x = torch.cat([bottom(dense), *(rows.bfloat16() for rows in pooled)], dim=1)
            for cross in crosses:
                x = x0 * cross(x) + x
            logits = top(x).squeeze(1)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), clicks)

    return torch.nn.ModuleList([bottom, *crosses, top]), loss


def build_tables(workload: Workload) -> torch.nn.ModuleList:
    tables = torch.nn.ModuleList()
    for rows in workload.table_rows:
        table = torch.nn.EmbeddingBag(rows, workload.embedding_dim, mode="sum", sparse=True)
        torch.nn.init.uniform_(table.weight, -(rows**-0.5), rows**-0.5)
        tables.append(table)
    return tables


def load_batches(workload: Workload, data_dir: Path, device: str) -> list[DeviceBatch]:
    ids_per_table = [workload.batch_size * bag for bag in workload.bag_sizes]
    return [
        (batch.dense.to(device), batch.ids.to(device).split(ids_per_table), batch.labels.to(device))
        for batch in read_batches(data_dir, workload)
    ]


def samples_per_second(
    workload: Workload,
    batches: list[DeviceBatch],
    tables: torch.nn.ModuleList,
    loss_function: LossFunction,
    optimizers: Sequence[torch.optim.Optimizer],
) -> float:
    size = workload.batch_size
    for step, (dense, ids, clicks) in enumerate(batches, start=1):
        pooled = [table(bags.view(size, -1)) for table, bags in zip(tables, ids, strict=True)]
        loss = loss_function(dense, pooled, clicks)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if step == WARMUP_STEPS:
            loss.item()  # Waits for the device.
            started = time.perf_counter()
    if not math.isfinite(loss.item()):
        raise RuntimeError("The peer's loss is not finite")
    return workload.steps * size / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--workload", choices=GPU_WORKLOADS, required=True)
    parser.add_argument("--modes", nargs="+", choices=["eager", "compiled"], required=True)
    parser.add_argument("--most_rows", type=int, required=True)
    parser.add_argument("--batch_size", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True, help="timed steps, after the warm-up")
    args = parser.parse_args()

    torch.manual_seed(0)
    workload = GPU_WORKLOADS[args.workload].cut_to(args.most_rows)
    workload = replace(workload, batch_size=args.batch_size, steps=args.steps)
    with torch.device(args.device):
        tables = build_tables(workload)
        dense, loss = build_dense(workload)
    optimizers = [
        torch.optim.Adagrad(part.parameters(), lr=workload.learning_rate, eps=ADAGRAD_EPS)
        for part in (tables, dense)
    ]
    batches = load_batches(workload, args.data_dir, args.device)
    for mode in args.modes:
        function = torch.compile(loss) if mode == "compiled" else loss
        rate = samples_per_second(workload, batches, tables, function, optimizers)
        result = {"mode": mode, "samples_per_second": rate, "version": torch.__version__}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
