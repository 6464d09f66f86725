"""The stages that bench/gpu_run.py measures."""

import re
import sys

from harness.trainers import flags

from runner.host import BUNDLE
from runner.processes import Command
from runner.session import Session


def measure(session: Session, name: str) -> None:
    # The script's PyTorch keeps the host's own environment. The wrapper gives hotrow its libraries.
    options = flags(hotrow=BUNDLE / "hotrow", device=session.platform.device)
    script = [sys.executable, "-u", BUNDLE / "bench/gpu_run.py", f"--{name}", *options]
    finished = session.processes.run(Command(name, [*script, *session.bench_flags]))
    session.report(finished)
    # Also after a failure, for the figures that came before it.
    for line in re.findall(r"(?m)^(?:batch \d+, |HSTU |best bf16 product).*", finished.output):
        session.table.note(line[:120])


def rates(session: Session) -> None:
    measure(session, "rates")


def peer(session: Session) -> None:
    measure(session, "peer")


def spill(session: Session) -> None:
    measure(session, "spill")


def hstu(session: Session) -> None:
    measure(session, "hstu")
