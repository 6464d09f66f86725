"""Estimates MLPerf's model on 8 and 64 H100s from `hotrow plan`. It is arithmetic: nothing runs.

docs/reference/gpu-estimates.md explains the assumptions, which are the constants below.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

from harness import process

CONFIG = Path(__file__).parents[1] / "examples" / "mlperf.toml"
RANKS_PER_HOST = 8
# GPUs, each one's batch in MLPerf's records, and HugeCTR's samples a second there.
RECORDS = ((8, 6912, 15.7e6), (64, 2112, 57e6))

# One GPU's step of 8,192 samples of 214 ids, in milliseconds.
SAMPLES, IDS = 8192, 214
PRODUCTS, ELEMENTWISE, GAPS, DENSE_OPTIMISER = 1.4, 0.6, 0.25, 0.21
POOLING, SORTING, TABLE_UPDATE = 0.28, 0.2, 1.0
# What pooling and the update cost with bf16 rows and row-wise Adagrad, as a share of that.
NARROW_ROW_COST = 0.5
# The shares of the dense weights in the three groups whose gradients are summed together.
GROUPS = (0.44, 0.33, 0.23)
VECTOR_BYTES = 256

# For each GPU and direction, in bytes a millisecond; and a collective's latency in milliseconds.
INSIDE_HOST, BETWEEN_HOSTS = 300e6, 40e6
LATENCY_INSIDE, LATENCY_BETWEEN = 0.02, 0.05
# The thread that runs steps: its launches, and a call to NCCL for each peer of an all-to-all.
LAUNCHES, LAUNCH, NCCL_CALL = 130, 0.005, 0.001
READERS = 8
# Rows a millisecond on each: half the rate measured for shuffled bags.
READER_RATE = 500


@dataclass(frozen=True)
class Job:
    gpus: int
    batch: int
    traffic: dict[str, float]
    ranks: list[dict[str, float]]
    summed_bytes: int

    @property
    def hosts(self) -> int:
        return self.gpus // RANKS_PER_HOST

    def busiest(self, key: str) -> float:
        """The most that a rank has in a step, of what the plan gives for each sample."""
        return max(rank[key] for rank in self.ranks) * self.gpus * self.batch

    def transfer(self, inside_bytes: float, between_bytes: float) -> float:
        between = LATENCY_BETWEEN + between_bytes / BETWEEN_HOSTS if self.hosts > 1 else 0
        return LATENCY_INSIDE + inside_bytes / INSIDE_HOST + between

    def vectors_one_way(self) -> float:
        inside = self.busiest("vectors_inside_host") * VECTOR_BYTES
        return self.transfer(inside, self.busiest("vectors_to_other_hosts") * VECTOR_BYTES)

    def all_reduce(self, size: float) -> float:
        """Inside each host, and then each GPU's eighth between the hosts."""
        between = 2 * size / RANKS_PER_HOST * (1 - 1 / self.hosts)
        return self.transfer(2 * size * (1 - 1 / RANKS_PER_HOST), between)

    def lookups(self) -> float:
        """The busiest rank's, as a multiple of those in one GPU's step."""
        replicated = IDS - sum(rank["lookups_per_sample"] for rank in self.ranks)
        return (self.busiest("lookups_per_sample") + replicated * self.batch) / (IDS * SAMPLES)


def plan(hotrow: Path, gpus: int, batch: int) -> Job:
    flags = f"--devices {gpus}x80GiB --ranks_per_host {RANKS_PER_HOST} --batch_size {batch}"
    # The bags are stored, as in MLPerf's files, which need not be there.
    data = ["--synthetic_multi_hot_criteo_path", "not-there"]
    command = [hotrow, "plan", "--json", "--config", CONFIG, *flags.split(), *data]
    result = json.loads(process.run(command).stdout)
    traffic = result["traffic_per_sample"]
    return Job(gpus, batch, traffic, result["ranks"], result["summed_bytes_per_step"])


def computing(job: Job) -> float:
    dense = (PRODUCTS + ELEMENTWISE) * job.batch / SAMPLES + GAPS + DENSE_OPTIMISER
    return dense + (POOLING + SORTING + TABLE_UPDATE) * job.lookups()


def step_on_gpu(job: Job, row_cost: float) -> float:
    """Follows the order of a step. Collectives wait for each other, and kernels share one GPU."""
    dense = (PRODUCTS + ELEMENTWISE) * job.batch / SAMPLES + GAPS
    deferred = PRODUCTS / 3 * GROUPS[-1] * job.batch / SAMPLES
    backward = dense * 2 / 3 - deferred
    id_bytes = 4 * job.batch * job.traffic["ids"]
    between = 4 * job.batch * job.traffic["ids_between_hosts"]
    ids = job.transfer(0, 0) + job.transfer(id_bytes - between, between)

    # The next batch's ids travel during the pooling, and are sorted while the vectors travel.
    now = max(POOLING * row_cost * job.lookups(), ids)
    now += max(job.vectors_one_way(), SORTING * job.lookups()) + dense / 3
    network = 0.0
    for done, share in enumerate(GROUPS[:-1], start=1):
        network = max(network, now + backward * sum(GROUPS[:done]))
        network += job.all_reduce(job.summed_bytes * share)
    now += backward
    returned = max(network, now) + job.vectors_one_way()
    summed = max(returned, now + deferred) + job.all_reduce(job.summed_bytes * GROUPS[-1])
    # The first groups' weights are updated while the vectors' gradients travel.
    busy_until = max(now + deferred, network) + DENSE_OPTIMISER * sum(GROUPS[:-1])
    updated = max(returned, busy_until) + TABLE_UPDATE * row_cost * job.lookups()
    return max(summed, updated) + DENSE_OPTIMISER * GROUPS[-1]


def launching(job: Job) -> float:
    # Ids go to every rank twice. Vectors and gradients go to a host's ranks, and to each host.
    peers = 2 * (job.gpus + RANKS_PER_HOST + (job.hosts if job.hosts > 1 else 0))
    return LAUNCHES * LAUNCH + 2 * peers * NCCL_CALL


def column(job: Job, record: float) -> dict[str, str]:
    reading = job.batch / READER_RATE / READERS

    def rate(row_cost: float) -> str:
        step = max(step_on_gpu(job, row_cost), launching(job), reading)
        return f"{job.gpus * job.batch / step / 1e3:.1f} M"

    mean_lookups = job.batch / SAMPLES
    return {
        "": f"{job.gpus} GPUs",
        "Samples for each GPU": f"{job.batch:,}",
        "Ids sent for each sample": f"{job.traffic['ids']:.0f}",
        "Vectors sent for each sample": f"{job.traffic['vectors']:.1f}",
        "Of those, between hosts": f"{job.traffic['vectors_between_hosts']:.1f}",
        "Busiest rank's lookups over the mean": f"{job.lookups() / mean_lookups:.2f}",
        "Kernels on that rank, ms": f"{computing(job):.2f}",
        "Vectors, one way, ms": f"{job.vectors_one_way():.2f}",
        "Sums of gradients, ms": f"{sum(job.all_reduce(job.summed_bytes * s) for s in GROUPS):.2f}",
        "**A step on the GPU, with what overlaps, ms**": f"{step_on_gpu(job, 1):.2f}",
        "Beside it on the host: launches, ms": f"{launching(job):.2f}",
        f"Beside it on the host: reading on {READERS} threads, ms": f"{reading:.2f}",
        "**Samples/s**": rate(1),
        "The same with bf16 rows and row-wise Adagrad": rate(NARROW_ROW_COST),
        "HugeCTR's record": f"{record / 1e6:.1f} M",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotrow", type=Path, default=Path("build/hotrow"))
    args = parser.parse_args()
    columns = [column(plan(args.hotrow, gpus, batch), record) for gpus, batch, record in RECORDS]
    for name in columns[0]:
        print(f"| {name} | {' | '.join(figures[name] for figures in columns)} |")
        if not name:
            print("|-" * (len(columns) + 1) + "|")


if __name__ == "__main__":
    main()
