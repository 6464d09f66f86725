"""Looks for bad memory accesses, with NVIDIA's compute-sanitizer."""

import re
import time
from dataclasses import replace

from runner.processes import Command, Outcome
from runner.session import Session, with_libraries
from runner.suite import MOST_FAILURES_SHOWN, list_cases, run_tests, summarise

PURPOSE = "counterpart of compute-sanitizer"
# hotrow checks each call's status itself, and NCCL makes calls that it expects to fail.
OPTIONS = ["--tool", "memcheck", "--error-exitcode", "1", "--report-api-errors", "no"]
# Ours and CUB's, by their mangled names. Checking cuBLASLt's own kernels takes minutes.
OWN_KERNELS = ["--kernel-name", "kns=hotrow", "--kernel-name", "kns=_ZN3cub"]


def sanitized(command: Command, tool: str, name: str, options: list[str]) -> Command:
    return replace(command, name=name, words=[tool, *OPTIONS, *options, *command.words])


def sanitizer(session: Session) -> None:
    """Every test, and so also spilling, graphs, routing and the kernels that serve PyTorch."""
    tool = session.platform.require(session.platform.sanitizer, PURPOSE)
    started = time.monotonic()
    commands = [
        sanitized(case.command(case.name), tool, f"sanitizer/{case.name}", OWN_KERNELS)
        for case in list_cases(session)
    ]
    summarise(session, "sanitizer", started, run_tests(session, commands))


def reruns(session: Session) -> None:
    """What failed, again with every kernel watched, so that the log names the one at fault."""
    if not session.suspects:
        return
    tool = session.platform.require(session.platform.sanitizer, PURPOSE)
    commands = [
        with_libraries(sanitized(command, tool, f"reruns/{command.name}", []))
        for command in session.suspects
    ]
    ran = [run for run in session.processes.run_all(commands) if run.outcome is not Outcome.NOT_RUN]
    for finished in ran[:MOST_FAILURES_SHOWN]:
        found = re.search(r"ERROR SUMMARY: .*", finished.output)
        session.report(replace(finished, output=""), found[0] if found else "")
    session.table.note(f"{len(ran)} of {len(commands)} failures were run again under {tool}.")
