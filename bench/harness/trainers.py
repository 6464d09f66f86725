"""The command lines of hotrow and of its peer, and how to read what each reports."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness import process
from harness.results import Ceiling, ModelCost, Rate, Training
from harness.workloads import ADAGRAD_EPS, TRAIN_STEM, Workload

VALIDATION_ROWS = 20_000


@cache
def peer_environment() -> dict[str, str]:
    """The settings under which PyTorch is fastest on a CPU.

    It frees and allocates its activations on every step, so that memory is kept mapped, on huge
    pages as hotrow's is. MKL, which does its fp32 matmuls, uses slower code on processors that are
    not Intel's. A small library tells it that this one is, which doubles its rate on AMD's.
    """
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    source, library = folder / "intel.c", folder / "intel.so"
    source.write_text("int mkl_serv_intel_cpu_true(void) { return 1; }\n"
                      "int mkl_serv_intel_cpu(void) { return 1; }\n")  # fmt: skip
    process.run(["cc", "-shared", "-fPIC", source, "-o", library])
    return {
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**40),
        "THP_MEM_ALLOC_ENABLE": "1",
        "LD_PRELOAD": str(library),
    }


def flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]


def comma_separated(sizes: Iterable[int]) -> str:
    return ",".join(map(str, sizes))


def model_flags(workload: Workload) -> list[str]:
    words = flags(
        interaction_type="dcn",
        dcn_num_layers=workload.dcn_layers,
        dcn_low_rank_dim=workload.dcn_rank,
        embedding_dim=workload.embedding_dim,
        num_embeddings_per_feature=comma_separated(workload.table_rows),
        dense_arch_layer_sizes=comma_separated(workload.dense_layers),
        over_arch_layer_sizes=comma_separated(workload.over_layers),
        batch_size=workload.batch_size,
        learning_rate=workload.learning_rate,
        eps=ADAGRAD_EPS,
    )
    if max(workload.bag_sizes) > 1:
        words += flags(
            multi_hot_distribution_type="uniform",
            multi_hot_sizes=comma_separated(workload.bag_sizes),
        )
    if workload.is_parallel:
        words += flags(dcn_structure="parallel", dropout=workload.dropout)
    if workload.narrow_rows:
        return words + flags(optimizer="rowwise_adagrad", embedding_dtype="bf16")
    return [*words, "--adagrad"]


def read_training(summary: dict[str, Any], peak_bytes: int) -> Training:
    return Training(
        samples_per_second=summary["steady_samples_per_second"],
        seconds_to_first_step=summary["seconds_to_first_step"],
        peak_bytes=peak_bytes,
        loss=summary["train_loss"],
    )


def read_rate(summary: dict[str, Any]) -> Rate:
    return Rate(summary["steady_samples_per_second"], summary["train_loss"])


@dataclass(frozen=True)
class Hotrow:
    binary: Path
    output_dir: Path
    device: str
    threads: int | None = None  # None for all.

    def device_flags(self, precision: str) -> list[str]:
        threads = flags(threads=self.threads) if self.threads else []
        return [*flags(device=self.device, precision=precision), *threads]

    def generate_commands(self, data_dir: Path, rows: int) -> Iterator[list[object]]:
        # hotrow takes the last day for validation, so the training day needs a second one.
        for stem, day_rows, seed in ((TRAIN_STEM, rows, 1), ("day_1", VALIDATION_ROWS, 2)):
            options = flags(format="npy", stem=stem, rows=day_rows, seed=seed)
            yield [self.binary, "generate", data_dir, *options]

    def generate(self, data_dir: Path, rows: int) -> None:
        for command in self.generate_commands(data_dir, rows):
            process.run(command)

    def ceiling(self, precision: str) -> dict[str, Any]:
        finished = process.run([self.binary, "bench", "--ceiling", *self.device_flags(precision)])
        return dict(json.loads(finished.stdout))

    def timing_flags(self, workload: Workload, precision: str) -> list[str]:
        return self.device_flags(precision) + flags(
            limit_train_batches=workload.total_steps,
            limit_val_batches=0,
            limit_test_batches=0,
            output_dir=self.output_dir,
            save_model="false",
            overwrite="true",
        )

    def train_command(self, workload: Workload, precision: str, data_dir: Path) -> list[object]:
        source = flags(in_memory_binary_criteo_path=data_dir)
        timing = self.timing_flags(workload, precision)
        return [self.binary, "train", *model_flags(workload), *source, *timing]

    def profile(self, workload: Workload, precision: str, data_dir: Path) -> str:
        """All that a profiled run prints, notes included."""
        return process.run([*self.train_command(workload, precision, data_dir), "--profile"]).stdout

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.output_dir / "summary.json").read_text()))

    def train(
        self, workload: Workload, precision: str, data_dir: Path
    ) -> tuple[Training, ModelCost]:
        finished = process.run(self.train_command(workload, precision, data_dir))
        summary = self.summary()
        needed = ("parameter_bytes", "optimizer_state_bytes", "activation_bytes")
        cost = ModelCost(summary["flops_per_sample"], sum(summary[key] for key in needed))
        return read_training(summary, finished.peak_bytes), cost

    def train_ranks(
        self, workload: Workload, precision: str, data_dir: Path, ranks: int
    ) -> tuple[Rate, float]:
        """Also returns the bytes exchanged per sample."""
        command = self.train_command(workload, precision, data_dir)
        process.run([*command, *flags(nproc_per_node=ranks)])
        summary = self.summary()
        return read_rate(summary), summary["exchanged_bytes_per_sample"]


@dataclass(frozen=True)
class TorchRec:
    threads: int
    # By workload and precision, whether torch.compile turned out faster than eager mode.
    compiles: dict[tuple[str, str], bool] = field(default_factory=dict)

    def run_script(self, name: str, **values: object) -> process.Finished:
        command = [*process.python(f"cpu_training.{name}"), *flags(threads=self.threads, **values)]
        return process.run(command, peer_environment() | {"OMP_NUM_THREADS": str(self.threads)})

    def versions(self) -> str:
        return ", ".join(f"{p} {version(p)}" for p in ("torchrec", "fbgemm-gpu-cpu", "torch"))

    def gflops(self, precision: str) -> float:
        finished = self.run_script("peer_ceiling", precision=precision)
        return float(json.loads(finished.stdout)["gflops"])

    def train(self, workload: Workload, precision: str, data_dir: Path) -> Training:
        """The first call for a workload tries both modes, and later ones use the faster."""
        key = workload.name, precision
        runs = {}
        for compiles in [self.compiles[key]] if key in self.compiles else [False, True]:
            finished = self.run_script(
                "peer",
                data_dir=data_dir,
                workload=workload.name,
                precision=precision,
                steps=workload.steps,
                mode="compiled" if compiles else "eager",
            )
            runs[compiles] = read_training(json.loads(finished.stdout), finished.peak_bytes)
        self.compiles[key] = max(runs, key=lambda mode: runs[mode].samples_per_second)
        return runs[self.compiles[key]]

    def settings(self) -> str:
        compiled = ", ".join(" ".join(key) for key, compiles in self.compiles.items() if compiles)
        return (
            "it has MKL's code for Intel's processors, and the faster of eager mode and "
            f"torch.compile. That was torch.compile for: {compiled or 'none'}."
        )

    def train_ranks(self, workload: Workload, precision: str, data_dir: Path, ranks: int) -> Rate:
        finished = self.run_script(
            "peer_ranks",
            data_dir=data_dir,
            workload=workload.name,
            precision=precision,
            steps=workload.steps,
            ranks=ranks,
        )
        return read_rate(json.loads(finished.stdout))


def measure_ceiling(hotrow: Hotrow, peer: TorchRec, precision: str) -> Ceiling:
    peer_gflops = peer.gflops(precision)
    ours = hotrow.ceiling(precision)
    return Ceiling(ours["gflops"], peer_gflops, ours["hardware"], ours["native"])
