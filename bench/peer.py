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
from pathlib import Path

import torch
from fbgemm_gpu.split_table_batched_embeddings_ops_training import BoundsCheckMode
from peer_batches import read_batches
from torchrec import EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM_DCN
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from workloads import ADAGRAD_EPS, DENSE_FEATURES, PRECISIONS, WARMUP_STEPS, WORKLOADS, Workload


def feature_names(workload: Workload) -> list[str]:
    return [f"cat_{i}" for i in range(len(workload.table_rows))]


def build_tables(workload: Workload) -> FusedEmbeddingBagCollection:
    """The same FBGEMM kernels that DistributedModelParallel picks, without a process group."""
    configs = [
        EmbeddingBagConfig(
            name=f"t_{feature}",
            feature_names=[feature],
            num_embeddings=rows,
            embedding_dim=workload.embedding_dim,
        )
        for feature, rows in zip(feature_names(workload), workload.table_rows, strict=True)
    ]
    options = {
        "lr": workload.learning_rate,
        "eps": ADAGRAD_EPS,
        "bounds_check_mode": BoundsCheckMode.NONE,  # The ids are already reduced.
    }
    return FusedEmbeddingBagCollection(configs, torch.optim.Adagrad, options)


def require_fused_updates(tables: FusedEmbeddingBagCollection) -> None:
    """Nothing but FBGEMM's backward kernel writes the tables' Adagrad state."""
    for state in tables.fused_optimizer().state.values():
        for name, squared_gradients in state.items():
            if not squared_gradients.max() > 0:
                raise RuntimeError(f"FBGEMM's fused Adagrad never updated {name}")


def seconds_since_process_start() -> float:
    fields_after_name = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    started = int(fields_after_name[19]) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(time.CLOCK_BOOTTIME) - started


def train(workload: Workload, precision: str, data_dir: Path) -> dict[str, float]:
    tables = build_tables(workload)
    model = DLRM_DCN(
        embedding_bag_collection=tables,
        dense_in_features=DENSE_FEATURES,
        dense_arch_layer_sizes=list(workload.dense_layers),
        over_arch_layer_sizes=list(workload.over_layers),
        dcn_num_layers=workload.dcn_layers,
        dcn_low_rank_dim=workload.dcn_rank,
    )
    dense = [p for name, p in model.named_parameters() if not name.startswith("sparse_arch.")]
    optimizer = torch.optim.Adagrad(dense, lr=workload.learning_rate, eps=ADAGRAD_EPS, fused=True)
    loss_function = torch.nn.BCEWithLogitsLoss()

    step_seconds, losses = [], []
    for step, batch in enumerate(read_batches(data_dir, workload)):
        features = KeyedJaggedTensor(feature_names(workload), batch.ids, lengths=batch.lengths)
        features.to_dict()  # Cached, so the step does not pay for splitting it by feature.

        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = loss_function(model(batch.dense, features).squeeze(1), batch.labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        step_seconds.append(time.perf_counter() - started)

        losses.append(loss.item())
        if step == 0:
            seconds_to_first_step = seconds_since_process_start()

    require_fused_updates(tables)
    steady_step_seconds = statistics.fmean(step_seconds[WARMUP_STEPS:])
    return {
        "steady_samples_per_second": workload.batch_size / steady_step_seconds,
        "seconds_to_first_step": seconds_to_first_step,
        "train_loss": statistics.fmean(losses),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--workload", choices=WORKLOADS, required=True)
    parser.add_argument("--precision", choices=PRECISIONS, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True, help="timed steps, after the warm-up")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    workload = replace(WORKLOADS[args.workload], steps=args.steps)
    print(json.dumps(train(workload, args.precision, args.data_dir)))


if __name__ == "__main__":
    main()
