"""The four parts, their stages, and how they share the time."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from runner import profiling, sanitizing, service, speed, suite, training, wrapped_torch
from runner.host import UnavailableError
from runner.processes import Outcome
from runner.session import Session, StageError

# With the time to end a command that hangs and to write the archive, that is under 8 minutes.
PART_SECONDS = 450


@dataclass(frozen=True)
class Stage:
    run: Callable[[Session], None]
    # Of PART_SECONDS. Earlier stages leave it at least this, and it gets all that they do not use.
    kept_seconds: int = 0

    @property
    def name(self) -> str:
        return self.run.__name__


PARTS = {
    "correctness": [
        Stage(suite.parity),
        Stage(suite.products, 30),
        Stage(training.steps, 90),
        Stage(training.criteo, 15),
        Stage(training.ranks, 40),
        Stage(sanitizing.reruns, 30),
        Stage(sanitizing.sanitizer, 65),
    ],
    "benchmark": [Stage(speed.rates), Stage(profiling.profile, 200)],
    "pytorch": [Stage(wrapped_torch.torch), Stage(speed.spill, 120), Stage(speed.peer, 210)],
    "sequences": [Stage(training.events), Stage(service.service, 30), Stage(speed.hstu, 310)],
}
STAGES = [stage.name for stages in PARTS.values() for stage in stages if stage.name != "reruns"]
GROUPS = {part: [stage.name for stage in stages] for part, stages in PARTS.items()}
GROUPS["bench"] = ["rates", "peer"]


def chosen_parts(names: Sequence[str]) -> Iterator[list[Stage]]:
    """The stages that the names ask for, part by part. Failures are always run again."""
    wanted = {stage for name in names or PARTS for stage in GROUPS.get(name, [name])}
    for stages in PARTS.values():
        if any(stage.name in wanted for stage in stages):
            yield [stage for stage in stages if stage.name in wanted or stage.name == "reruns"]


def run_stage(session: Session, stage: Stage) -> None:
    try:
        stage.run(session)
    except UnavailableError as reason:
        session.table.add(stage.name, Outcome.SKIPPED, 0, str(reason))
    except StageError:
        session.table.note(f"The rest of {stage.name} depends on that, and was not run.")
    except Exception:
        # A fault in one stage's own code must not cost the others their minutes on the card.
        session.processes.log_of(f"{stage.name}-runner").write_text(traceback.format_exc())
        session.table.add(stage.name, Outcome.FAILED, 0, f"see {stage.name}-runner.log")


def run_part(session: Session, stages: Sequence[Stage], started: float) -> None:
    processes = session.processes
    for i, stage in enumerate(stages):
        kept = sum(later.kept_seconds for later in stages[i + 1 :])
        processes.deadline = started + processes.patience * (PART_SECONDS - kept)
        if not processes.is_stopped:
            run_stage(session, stage)
    session.table.note(f"That took {time.monotonic() - started:.0f} seconds.")
