"""Runs commands within limits of time, each with a log of its own."""

import math
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

GRACE_SECONDS = 2
# Under a launcher's variables, hotrow would wait for other ranks.
LAUNCH_VARIABLES = ("RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class Outcome(Enum):
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "FAILED"
    TIMED_OUT = "TIMED OUT"
    NOT_RUN = "NO TIME"

    @property
    def is_bad(self) -> bool:
        return self not in (Outcome.PASSED, Outcome.SKIPPED)


@dataclass(frozen=True)
class Command:
    name: str  # Of its log.
    words: Sequence[object]
    variables: Mapping[str, object] = field(default_factory=dict)
    most_seconds: float = math.inf


@dataclass(frozen=True)
class Finished:
    command: Command
    outcome: Outcome
    seconds: float
    output: str


def end(child: "subprocess.Popen[bytes]") -> None:
    """With all that it started. A launcher ends its ranks only if it is asked first."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(child.pid, number)
        # A process that hangs in a driver may never end.
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)


@dataclass
class Processes:
    log_folder: Path
    scratch: Path  # Their TMPDIR, so that a command that is ended leaves no files.
    patience: float = 1  # Multiplies each command's own limit.
    deadline: float = math.inf  # By time.monotonic().
    is_stopped: bool = False
    logs: set[Path] = field(default_factory=set)

    def log_of(self, name: str) -> Path:
        log = self.log_folder / f"{name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        self.logs.add(log)
        return log

    def run(self, command: Command) -> Finished:
        started = time.monotonic()
        limit = min(self.deadline, started + self.patience * command.most_seconds)
        if self.is_stopped or started >= limit:
            return Finished(command, Outcome.NOT_RUN, 0, "")
        words = [str(word) for word in command.words]
        variables = {name: str(value) for name, value in command.variables.items()}
        inherited = {k: v for k, v in os.environ.items() if k not in LAUNCH_VARIABLES}
        log = self.log_of(command.name)
        heading = f"$ {shlex.join([*(f'{k}={v}' for k, v in variables.items()), *words])}\n"
        log.write_text(heading)
        with log.open("a") as file:
            child = subprocess.Popen(
                words,
                env=inherited | {"TMPDIR": str(self.scratch)} | variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
            while child.poll() is None and time.monotonic() < limit and not self.is_stopped:
                time.sleep(0.01)
            status = child.poll()
            end(child)
            if status != 0:
                file.write("It was stopped.\n" if status is None else f"Its status is {status}.\n")
        outcome = {0: Outcome.PASSED, None: Outcome.TIMED_OUT}.get(status, Outcome.FAILED)
        output = log.read_text(errors="replace").removeprefix(heading)
        return Finished(command, outcome, time.monotonic() - started, output)

    def run_all(self, commands: Sequence[Command], at_once: int | None = None) -> list[Finished]:
        at_once = at_once or min(max(len(os.sched_getaffinity(0)) // 2, 2), 8)
        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(self.run, commands))
