"""Whole runs of `hotrow train`: against the CPU, on several GPUs against one, and on real data."""

import json
import math
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_training.plan import Variant
from harness.trainers import flags
from harness.workloads import WARMUP_STEPS, Workload
from recommending.shapes import SHAPES

from runner.host import HOTROW, UnavailableError
from runner.processes import Command, Finished, Outcome
from runner.saved_run import Difference, SavedRun
from runner.session import Session

STEPS = 5
# With 1e-5 or less, mlperf's first steps overshoot, and magnify rounding until it hides any fault.
ADAGRAD_EPS = 1e-4
# For a Difference's loss and path. Rounding switches a few ReLUs, each of which changes a gradient
# by its whole size. So on a CPU, two orders of summing in fp32 already put mlperf's paths 0.007
# apart, and bf16 puts them 0.07 apart, or 0.2 with bf16 rows. A lost update gives 1.
LIMITS = {"fp32": (1e-4, 0.05), "tf32": (2e-3, 0.2), "bf16": (1e-2, 0.4)}
# For a next-item run's loss and MRR. One user whose best two items swap moves the latter.
EVENT_LIMITS = {"fp32": (1e-4, 0.02), "bf16": (1e-2, 0.3)}
# The CPU spills beyond this, which changes no bit and leaves untouched rows out of its memory.
REFERENCE_BUDGET = "8GiB"
RANK_BATCH = 256
RANK_TABLE_ROWS = 100_000
LEAST_CRITEO_AUC = 0.753
CRITEO_MODEL = flags(
    interaction_type="dcn",
    num_embeddings=100_000,
    embedding_dim=16,
    dense_arch_layer_sizes="64,16",
    over_arch_layer_sizes="128,64,1",
    dcn_num_layers=2,
    dcn_low_rank_dim=32,
    optimizer="adagrad",
    learning_rate=0.01,
    batch_size=128,
)


@dataclass(frozen=True)
class Trial:
    """A few steps of one model on one set of data."""

    session: Session
    workload: Workload
    data_dir: Path

    def command(self, name: str, precision: str, **options: object) -> Command:
        workload = replace(self.workload, steps=STEPS - WARMUP_STEPS)
        words = self.session.hotrow(name).train_command(workload, precision, self.data_dir)
        common = flags(save_model="true", eps=ADAGRAD_EPS, print_progress="false")
        return Command(name, [*words, *common, *flags(**options)])

    def take(self, name: str) -> SavedRun:
        run = SavedRun.read(self.session.scratch / name)
        shutil.rmtree(self.session.scratch / name)
        return run

    def reference(self, name: str, **options: object) -> tuple[SavedRun, SavedRun]:
        """A run in fp32, and the weights that it began with."""
        self.session.require(self.command(name, "fp32", **options))
        # A model holds only the rows that steps have touched. These steps change none.
        self.session.require(self.command(f"{name}-start", "fp32", **options, learning_rate=1e-30))
        return self.take(name), self.take(f"{name}-start")

    def check(
        self, command: Command, precision: str, want: SavedRun, initial: SavedRun
    ) -> Finished:
        finished = self.session.run_ours(command)
        detail = ""
        if finished.outcome is Outcome.PASSED:
            difference = Difference.between(self.take(command.name), want, initial)
            most_loss, most_path = LIMITS[precision]
            if not (difference.loss <= most_loss and difference.path <= most_path):
                finished = replace(finished, outcome=Outcome.FAILED)
            detail = (
                f"losses differ by {difference.loss:.1e} (limit {most_loss}), "
                f"weights by {difference.path:.2g} of their path (limit {most_path})"
            )
            with self.session.processes.log_of(command.name).open("a") as log:
                log.write("Distance from the reference, over the length of its path:\n")
                log.writelines(f"{path:.2e} {name}\n" for name, path in difference.paths.items())
        self.session.report(finished, detail)
        return finished


def steps(session: Session) -> None:
    """Each variant of the benchmark, with its own tables, against the CPU in fp32."""
    size = min(session.plan.batch_sizes)
    data_dir = session.generate("steps", STEPS * size)
    variants = [Variant("fp32", "fp32", session.plan.standard(size)), *session.plan.variants(size)]
    references: dict[Workload, tuple[SavedRun, SavedRun]] = {}
    for variant in variants:
        name = f"steps-{variant.name}"
        trial = Trial(session, variant.workload, data_dir)
        if variant.workload not in references:
            references[variant.workload] = trial.reference(
                f"{name}-cpu", device="cpu", memory_budget=REFERENCE_BUDGET
            )
        command = trial.command(name, variant.precision)
        finished = trial.check(command, variant.precision, *references[variant.workload])
        if finished.outcome is Outcome.FAILED:
            # With small tables, since several failures are run again at once.
            small = replace(trial, workload=variant.workload.cut_to(RANK_TABLE_ROWS))
            session.suspects.append(small.command(name, variant.precision, save_model="false"))


def ranks(session: Session) -> None:
    """A process for each GPU against one process, with whole and with split tables."""
    count = session.cards
    if count < 2:
        raise UnavailableError("it needs a second GPU")
    doctor = [HOTROW, "doctor", *flags(device=session.platform.device, nproc_per_node=count)]
    finished = session.run_ours(Command("ranks-doctor", doctor, most_seconds=60))
    session.report(finished, "".join(re.findall(r".* all-to-all of .*", finished.output)))

    batch = min(RANK_BATCH, *session.plan.batch_sizes)
    whole = session.plan.standard(batch * count).cut_to(RANK_TABLE_ROWS)
    trial = Trial(session, whole, session.generate("ranks", STEPS * whole.batch_size))
    reference = trial.reference("ranks-one")
    for sharding, fsdp in (("auto", "false"), ("row", "false"), ("table", "true")):
        options = {"nproc_per_node": count, "sharding": sharding, "fsdp": fsdp, "batch_size": batch}
        command = trial.command(f"ranks-{count}-{sharding}", "fp32", **options)
        trial.check(replace(command, most_seconds=60), "fp32", *reference)


def events(session: Session) -> None:
    """Each encoder's training and search on the device, against the CPU's."""
    shape, log = SHAPES["tiny"], session.scratch / "events.csv"
    shape.write_log(log)
    for encoder in ("hstu", "sasrec", "two_tower"):

        def command(name: str, device: str, precision: str, encoder: str = encoder) -> Command:
            files = flags(train_data=log, output_dir=session.scratch / name, val_fraction=0.9)
            own = flags(encoder=encoder, device=device, precision=precision)
            return Command(name, [HOTROW, "train", *shape.flags(), *files, *own], most_seconds=60)

        def figures(name: str) -> list[float]:
            summary = json.loads((session.scratch / name / "summary.json").read_text())
            return [summary["train_loss"], summary["val_mrr"]]

        reference = f"events-{encoder}-cpu"
        session.require(command(reference, "cpu", "fp32"))
        for precision, limits in EVENT_LIMITS.items():
            trial = command(f"events-{encoder}-{precision}", session.platform.device, precision)
            finished, detail = session.run_ours(trial), ""
            if finished.outcome is Outcome.PASSED:
                loss, mrr = (
                    abs(got / want - 1)
                    for got, want in zip(figures(trial.name), figures(reference), strict=True)
                )
                detail = f"losses differ by {loss:.1e} and MRRs by {mrr:.1e} (limits {limits})"
                if not (loss <= limits[0] and mrr <= limits[1]):
                    finished = replace(finished, outcome=Outcome.FAILED)
            session.report(finished, detail)


def criteo(session: Session) -> None:
    if not os.environ.get("CRITEO_DIR"):
        raise UnavailableError("CRITEO_DIR is not set")
    data = Path(os.environ["CRITEO_DIR"])
    source = flags(train_data=data / "train.tsv", val_data=data / "val.tsv")
    for precision in ("fp32", "tf32", "bf16", "fp16"):
        device = flags(device=session.platform.device, precision=precision)
        words = [HOTROW, "train", *CRITEO_MODEL, *source, *device]
        command = Command(f"criteo-{precision}", words, most_seconds=60)
        finished = session.run_ours(command)
        found = re.findall(r"AUROC over val set: (\d\.\d+)", finished.output)
        auc = float(found[-1]) if found else math.nan
        if finished.outcome is Outcome.PASSED and not auc >= LEAST_CRITEO_AUC:
            finished = replace(finished, outcome=Outcome.FAILED)
        session.report(finished, f"AUC {auc:.4f}, of at least {LEAST_CRITEO_AUC}" if found else "")
        if finished.outcome is Outcome.FAILED:
            session.suspects.append(command)
