"""Trains one workload with TorchRec on several CPU ranks over Gloo, and prints one JSON line.

The keys mean what they mean in hotrow's summary.json, over all ranks. Every batch is expanded
before the clock starts, so that no rank waits for another's reading.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch
import torch.distributed as dist
from harness.workloads import ADAGRAD_EPS, WARMUP_STEPS, WORKLOADS, Workload
from torch.multiprocessing.spawn import start_processes
from torchrec import EmbeddingBagCollection
from torchrec.distributed.embeddingbag import EmbeddingBagCollectionSharder
from torchrec.distributed.model_parallel import DefaultDataParallelWrapper, DistributedModelParallel
from torchrec.distributed.planner import EmbeddingShardingPlanner, ParameterConstraints, Topology
from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
from torchrec.optim.optimizers import in_backward_optimizer_filter

from cpu_training import peer
from cpu_training.peer_batches import read_batches


def build_planner(workload: Workload, ranks: int) -> EmbeddingShardingPlanner:
    """Told the bag sizes: it would otherwise assume 1, and leave one rank most of the lookups."""
    constraints = {
        table.name: ParameterConstraints(pooling_factors=[float(size)])
        for table, size in zip(peer.table_configs(workload), workload.bag_sizes, strict=True)
    }
    topology = Topology(world_size=ranks, local_world_size=ranks, compute_device="cpu")
    return EmbeddingShardingPlanner(topology, workload.batch_size, constraints=constraints)


def build_sharded_model(workload: Workload, ranks: int) -> DistributedModelParallel:
    tables = EmbeddingBagCollection(peer.table_configs(workload), device=torch.device("meta"))
    options = peer.adagrad_options(workload)
    apply_optimizer_in_backward(torch.optim.Adagrad, tables.parameters(), options)
    model = peer.build_model(workload, tables)
    sharders = [EmbeddingBagCollectionSharder(fused_params=dict(peer.KERNEL_OPTIONS))]
    return DistributedModelParallel(
        model,
        device=torch.device("cpu"),
        plan=build_planner(workload, ranks).collective_plan(model, sharders, dist.group.WORLD),
        sharders=sharders,
        # With a static graph, DDP rebuilds its buckets one step later: after the warm-up.
        data_parallel_wrapper=DefaultDataParallelWrapper(static_graph=False),
    )


def train(workload: Workload, precision: str, data_dir: Path) -> dict[str, float]:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    batches = [
        (batch, peer.build_features(workload, batch))
        for batch in read_batches(data_dir, workload, rank, ranks)
    ]
    model = build_sharded_model(workload, ranks)
    dense = [p for _, p in in_backward_optimizer_filter(model.named_parameters())]
    optimizer = torch.optim.Adagrad(dense, lr=workload.learning_rate, eps=ADAGRAD_EPS, fused=True)

    losses = []
    for step, (batch, features) in enumerate(batches):
        if step == WARMUP_STEPS:
            dist.barrier()
            started = time.perf_counter()
        losses.append(peer.train_step(model, optimizer, batch, features, precision))
    dist.barrier()  # The steps are done when the slowest rank's are.
    seconds = time.perf_counter() - started

    peer.require_fused_updates(model.fused_optimizer)
    loss_sum = torch.tensor(statistics.fmean(losses))
    dist.all_reduce(loss_sum)
    return {
        "steady_samples_per_second": workload.steps * workload.batch_size * ranks / seconds,
        "train_loss": loss_sum.item() / ranks,
    }


def run_rank(rank: int, args: argparse.Namespace, store: Path) -> None:
    torch.set_num_threads(args.threads)
    torch.manual_seed(rank)  # For the tables: DDP copies rank 0's dense weights to the others.
    dist.init_process_group("gloo", store.as_uri(), world_size=args.ranks, rank=rank)
    workload = replace(WORKLOADS[args.workload], steps=args.steps)
    summary = train(workload, args.precision, args.data_dir)
    if rank == 0:
        print(json.dumps(summary), flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = peer.build_parser(__doc__)
    parser.add_argument("--ranks", type=int, required=True)
    args = parser.parse_args()

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch) / "store"  # The ranks meet through a file, which needs no free port.
        # Forking saves each rank from importing PyTorch again.
        start_processes(run_rank, (args, store), args.ranks, start_method="fork")


if __name__ == "__main__":
    main()
