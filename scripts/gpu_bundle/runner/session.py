"""What the stages of one run share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpu_training.plan import GpuPlan
from harness.trainers import Hotrow

from runner.host import HOTROW, REHEARSAL, WITH_LIBRARIES, Platform
from runner.processes import Command, Finished, Outcome, Processes
from runner.report import Table


class StageError(Exception):
    """A stage cannot go on. The table already says why."""


def with_libraries(command: Command) -> Command:
    return replace(command, words=[WITH_LIBRARIES, *command.words])


def last_error(output: str) -> str:
    errors = re.findall(r"(?im)^.*\berror\b.*$", output)
    return f": {errors[-1].strip()[:200]}" if errors else ""


@dataclass
class Session:
    platform: Platform
    processes: Processes
    table: Table
    plan: GpuPlan
    bench_flags: Sequence[str]  # Those that gave the plan.
    cards: int = 1
    # Commands of hotrow's that failed on one device, to be run again under the sanitizer.
    suspects: list[Command] = field(default_factory=list)
    # Beside the logs, for the archive.
    attachments: list[Path] = field(default_factory=list)

    @property
    def is_rehearsal(self) -> bool:
        return self.platform is REHEARSAL

    @property
    def scratch(self) -> Path:
        return self.processes.scratch

    def hotrow(self, run: str, device: str | None = None) -> Hotrow:
        """Makes command lines whose --output_dir is the scratch folder `run`."""
        return Hotrow(HOTROW, self.scratch / run, device or self.platform.device)

    def run_ours(self, command: Command) -> Finished:
        """For hotrow's own programs, and tools that start them."""
        return self.processes.run(with_libraries(command))

    def report(self, finished: Finished, detail: str = "") -> None:
        name = finished.command.name
        if finished.outcome is Outcome.NOT_RUN:
            detail = "earlier checks took all of the time"
        elif finished.outcome.is_bad:
            detail = f"{detail}; see {name}.log" if detail else f"see {name}.log"
            detail += last_error(finished.output)
        self.table.add(name, finished.outcome, finished.seconds, detail)

    def require(self, command: Command) -> Finished:
        """For a command of hotrow's that the rest of a stage depends on."""
        finished = self.run_ours(command)
        if finished.outcome.is_bad:
            self.report(finished)
            raise StageError
        return finished

    def generate(self, name: str, rows: int) -> Path:
        data_dir = self.scratch / f"{name}-clicks"
        for words in self.hotrow(name).generate_commands(data_dir, rows):
            self.require(Command(f"{name}-data", words))
        return data_dir
