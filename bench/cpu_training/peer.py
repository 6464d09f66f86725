"""Trains one workload with TorchRec and FBGEMM's fused Adagrad, and prints one JSON line.

The keys mean what they mean in hotrow's summary.json. Only the steps are timed: reading ids,
expanding them to bags and building the KeyedJaggedTensor cost the peer nothing.
"""

import argparse
import json
import os
import statistics
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from fbgemm_gpu.split_table_batched_embeddings_ops_training import BoundsCheckMode
from harness.workloads import (
    ADAGRAD_EPS,
    DENSE_FEATURES,
    PRECISIONS,
    WARMUP_STEPS,
    WORKLOADS,
    Workload,
)
from torch.distributed._shard.sharded_tensor.api import ShardedTensor
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM_DCN
from torchrec.modules.crossnet import LowRankCrossNet
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from torchrec.optim.keyed import KeyedOptimizer

from cpu_training.peer_batches import Batch, read_batches

KERNEL_OPTIONS = {"bounds_check_mode": BoundsCheckMode.NONE}  # The ids are already reduced.


def feature_names(workload: Workload) -> list[str]:
    return [f"cat_{i}" for i in range(len(workload.table_rows))]


def table_configs(workload: Workload) -> list[EmbeddingBagConfig]:
    return [
        EmbeddingBagConfig(
            name=f"t_{feature}",
            feature_names=[feature],
            num_embeddings=rows,
            embedding_dim=workload.embedding_dim,
        )
        for feature, rows in zip(feature_names(workload), workload.table_rows, strict=True)
    ]


def adagrad_options(workload: Workload) -> dict[str, float]:
    return {"lr": workload.learning_rate, "eps": ADAGRAD_EPS}


def build_tables(workload: Workload) -> FusedEmbeddingBagCollection:
    """The same FBGEMM kernels that DistributedModelParallel picks, without a process group."""
    options = adagrad_options(workload) | KERNEL_OPTIONS
    return FusedEmbeddingBagCollection(table_configs(workload), torch.optim.Adagrad, options)


class ParallelDcn(torch.nn.Module):
    """Takes the place of TorchRec's interaction, which always has the top MLP after it."""

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        width = workload.embedding_dim * (1 + len(workload.table_rows))
        self.cross = LowRankCrossNet(width, workload.dcn_layers, workload.dcn_rank)
        self.deep = torch.nn.Sequential()
        for inputs, outputs in pairwise((width, *workload.over_layers[:-1])):
            layer = torch.nn.Linear(inputs, outputs)
            self.deep.extend([layer, torch.nn.ReLU(), torch.nn.Dropout(workload.dropout)])
        self.head = torch.nn.Linear(width + workload.over_layers[-2], 1)

    def forward(self, dense_features: torch.Tensor, sparse_features: torch.Tensor) -> torch.Tensor:
        x = torch.cat([dense_features, sparse_features.flatten(1)], dim=1)
        logits: torch.Tensor = self.head(torch.cat([self.cross(x), self.deep(x)], dim=1))
        return logits


def build_model(workload: Workload, tables: EmbeddingBagCollection) -> DLRM_DCN:
    model = DLRM_DCN(
        embedding_bag_collection=tables,
        dense_in_features=DENSE_FEATURES,
        dense_arch_layer_sizes=list(workload.dense_layers),
        over_arch_layer_sizes=list(workload.over_layers),
        dcn_num_layers=workload.dcn_layers,
        dcn_low_rank_dim=workload.dcn_rank,
    )
    if workload.is_parallel:
        model.inter_arch, model.over_arch = ParallelDcn(workload), torch.nn.Identity()
    return model


def build_features(workload: Workload, batch: Batch) -> KeyedJaggedTensor:
    features = KeyedJaggedTensor(feature_names(workload), batch.ids, lengths=batch.lengths)
    features.to_dict()  # Cached, so the step does not pay for splitting it by feature.
    return features


def train_step(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    batch: Batch,
    features: KeyedJaggedTensor,
    precision: str,
) -> float:
    """Returns the loss. `optimizer` has only what the backward pass does not update itself."""
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
        logits = model(batch.dense, features).squeeze(1)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, batch.labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


def require_fused_updates(fused_optimizer: KeyedOptimizer) -> None:
    """Nothing but FBGEMM's backward kernel writes the tables' Adagrad state."""
    for state in fused_optimizer.state.values():
        for name, squared_gradients in state.items():
            parts = [squared_gradients]
            if isinstance(squared_gradients, ShardedTensor):
                parts = [shard.tensor for shard in squared_gradients.local_shards()]
            if not all(part.max() > 0 for part in parts):
                raise RuntimeError(f"FBGEMM's fused Adagrad never updated {name}")


def seconds_since_process_start() -> float:
    fields_after_name = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    started = int(fields_after_name[19]) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(time.CLOCK_BOOTTIME) - started


def train(workload: Workload, precision: str, data_dir: Path, compiles: bool) -> dict[str, float]:
    tables = build_tables(workload)
    model = build_model(workload, tables)
    for part in (model.dense_arch, model.inter_arch, model.over_arch) if compiles else ():
        part.compile()
    dense = [p for name, p in model.named_parameters() if not name.startswith("sparse_arch.")]
    optimizer = torch.optim.Adagrad(dense, lr=workload.learning_rate, eps=ADAGRAD_EPS, fused=True)

    step_seconds, losses = [], []
    for step, batch in enumerate(read_batches(data_dir, workload)):
        features = build_features(workload, batch)
        started = time.perf_counter()
        losses.append(train_step(model, optimizer, batch, features, precision))
        step_seconds.append(time.perf_counter() - started)
        if step == 0:
            seconds_to_first_step = seconds_since_process_start()

    require_fused_updates(tables.fused_optimizer())
    steady_step_seconds = statistics.fmean(step_seconds[WARMUP_STEPS:])
    return {
        "steady_samples_per_second": workload.batch_size / steady_step_seconds,
        "seconds_to_first_step": seconds_to_first_step,
        "train_loss": statistics.fmean(losses),
    }


def build_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--workload", choices=WORKLOADS, required=True)
    parser.add_argument("--precision", choices=PRECISIONS, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True, help="timed steps, after the warm-up")
    return parser


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--mode", choices=["eager", "compiled"], default="eager")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    workload = replace(WORKLOADS[args.workload], steps=args.steps)
    print(json.dumps(train(workload, args.precision, args.data_dir, args.mode == "compiled")))


if __name__ == "__main__":
    main()
