"""Times `mlperf` with a tenth of its touched rows resident, and uncut within a small budget."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import process
from harness.results import Comparison, SpillRepeat, UncutRepeat
from harness.trainers import Hotrow, flags
from harness.workloads import UNCUT, UNCUT_BUDGET, Workload

CGROUPS = Path("/sys/fs/cgroup")
CAP_OVER_PLAN = 1.25


@contextmanager
def memory_cap(limit: int) -> Iterator[list[object]]:
    """Gives the words that run a command within `limit` bytes, page cache included."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controller: path.lstrip("/") for _, controller, path in lines}
    if "memory" not in own:
        user = ["--user"] if os.geteuid() != 0 else []
        yield ["systemd-run", *user, "--scope", "-p", f"MemoryMax={limit}", "-p", "MemorySwapMax=0"]
        return
    # systemd does not hand out the first version's groups.
    group = CGROUPS / "memory" / own["memory"] / f"hotrow-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(limit))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()


@dataclass(frozen=True)
class Spilling:
    hotrow: Hotrow
    data_dir: Path
    spill_dir: Path | None  # None leaves the choice of host memory or a file to hotrow.

    def command(self, workload: Workload, precision: str, budget: int) -> list[object]:
        place = flags(spill_dir=self.spill_dir) if self.spill_dir else []
        train = self.hotrow.train_command(workload, precision, self.data_dir)
        return [*train, *flags(memory_budget=budget), *place]

    def planned_bytes(self, command: list[object]) -> int:
        plan = process.run([self.hotrow.binary, "plan", "--json", *command[2:]])
        return int(json.loads(plan.stdout)["ranks"][0]["total_bytes"])

    def budget_for_a_tenth(self, workload: Workload) -> int:
        """The narrowest model touches the same rows, and counts them if it spills."""
        narrow = replace(
            workload, embedding_dim=1, dense_layers=(1,), over_layers=(1, 1), dcn_rank=1
        )
        process.run(self.command(narrow, "fp32", narrow.row_bytes * (sum(narrow.table_rows) - 1)))
        return int(self.hotrow.summary()["spill"]["touched_rows"]) // 10 * workload.row_bytes

    def rate(self, command: list[object], loss: float) -> float:
        process.run(command)
        return self.last_rate(loss)

    def last_rate(self, loss: float) -> float:
        """Of the run that has just ended, which must have the resident run's `loss`."""
        summary = self.hotrow.summary()
        if summary["train_loss"] != loss:
            raise process.CommandError(
                f"Spilling changed the loss {loss} to {summary['train_loss']}."
            )
        return float(summary["steady_samples_per_second"])

    def capped_rate(self, command: list[object], loss: float) -> float:
        """NaN where this machine cannot set a cap."""
        limit = int(CAP_OVER_PLAN * self.planned_bytes(command))
        with ExitStack() as stack:
            try:
                within = stack.enter_context(memory_cap(limit))
                process.run([*within, "true"])
            except (OSError, process.CommandError) as error:
                print(f"No run under a memory cap, which needs cgroups: {error}", file=sys.stderr)
                return float("nan")
            return self.rate([*within, *command], loss)

    def compare(self, workload: Workload, precision: str, repeats: int) -> Comparison[SpillRepeat]:
        command = self.command(workload, precision, self.budget_for_a_tenth(workload))
        comparison = Comparison[SpillRepeat](workload.name, precision, [])
        for repeat in range(1, repeats + 1):
            resident, _ = self.hotrow.train(workload, precision, self.data_dir)
            spilled = self.rate(command, resident.loss)
            spill = self.hotrow.summary()["spill"]
            comparison.repeats.append(
                SpillRepeat(
                    resident.samples_per_second,
                    spilled,
                    self.capped_rate(command, resident.loss),
                    spill["resident_rows"] / spill["touched_rows"],
                    spill["fetched_rows"] / spill["used_rows"],
                    spill["store_bytes"],
                )
            )
            print(
                f"spilling in {precision}, repeat {repeat} of {repeats}: {spilled:,.0f}, resident "
                f"{resident.samples_per_second:,.0f} samples/s",
                file=sys.stderr,
            )
        return comparison

    def train_uncut(self, precision: str) -> Comparison[UncutRepeat]:
        command = self.command(UNCUT, precision, UNCUT_BUDGET)
        planned = self.planned_bytes(command)
        peak = process.run(command).peak_bytes
        summary = self.hotrow.summary()
        repeat = UncutRepeat(
            summary["seconds_to_first_step"], summary["steady_samples_per_second"], peak, planned
        )
        return Comparison(UNCUT.name, precision, [repeat])
