"""The C++ tests on the device. Each has a process of its own, since after a fault on a GPU every
later call of that process fails."""

import json
import socket
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.workloads import DENSE_FEATURES

from runner.host import BUNDLE
from runner.processes import Command, Finished, Outcome
from runner.session import Session, StageError, with_libraries

TEST_SECONDS = 60
MOST_FAILURES_SHOWN = 12
# Threads that spin would hold up the tests beside them.
TEST_VARIABLES = {"HOTROW_FIXTURES": BUNDLE / "fixtures", "OMP_WAIT_POLICY": "passive"}


@dataclass(frozen=True)
class Case:
    program: Path
    full_name: str

    @property
    def name(self) -> str:
        return self.full_name.split(".")[-1].split("/")[0]

    def command(self, log: str, variables: Mapping[str, object] | None = None) -> Command:
        words = [self.program, f"--gtest_filter={self.full_name}"]
        return Command(log, words, TEST_VARIABLES | dict(variables or {}), TEST_SECONDS)


@dataclass(frozen=True)
class Result:
    finished: Finished
    record: Mapping[str, Any]  # GoogleTest's, with the properties that the test gave.


def programs() -> list[Path]:
    return sorted(BUNDLE.glob("bin/*_gpu_test"))


def list_cases(session: Session, pattern: str = "*") -> list[Case]:
    """Asks the programs, so that a new test needs no mention here."""
    cases = []
    chosen = f"--gtest_filter={pattern}/{session.platform.test_setup}"
    for program in programs():
        command = Command(f"list/{program.name}", [program, "--gtest_list_tests", chosen])
        suite = ""
        for line in filter(str.strip, session.require(command).output.splitlines()):
            if line.startswith("  "):
                cases.append(Case(program, suite + line.split()[0]))
            else:
                suite = line.split()[0]
    if not cases:
        session.table.add("list", Outcome.FAILED, 0, f"no test program has a test for {chosen}")
        raise StageError
    return cases


def run_tests(
    session: Session, commands: Sequence[Command], at_once: int | None = None
) -> list[Result]:
    """A test passes only if its process does, and its own report says that it ran."""
    reports = [session.scratch / "reports" / f"{command.name}.json" for command in commands]
    reporting = [
        with_libraries(replace(command, words=[*command.words, f"--gtest_output=json:{report}"]))
        for command, report in zip(commands, reports, strict=True)
    ]
    results = []
    ended = session.processes.run_all(reporting, at_once)
    for command, report, finished in zip(commands, reports, ended, strict=True):
        try:
            record = json.loads(report.read_text())["testsuites"][0]["testsuite"][0]
        except (OSError, ValueError, LookupError):
            record = {}
        outcome = finished.outcome
        if outcome is Outcome.PASSED and record.get("result") != "COMPLETED":
            outcome = Outcome.SKIPPED if record.get("result") == "SKIPPED" else Outcome.FAILED
        results.append(Result(replace(finished, command=command, outcome=outcome), record))
    return results


def summarise(
    session: Session, name: str, started: float, results: Sequence[Result], detail: str = ""
) -> None:
    """One row for them all, and one for each of the first failures."""
    counts = Counter(result.finished.outcome for result in results)
    is_good = counts[Outcome.PASSED] > 0 and not any(outcome.is_bad for outcome in counts)
    tally = [f"{counts[outcome]} {outcome.value}" for outcome in Outcome if counts[outcome]]
    session.table.add(
        name,
        Outcome.PASSED if is_good else Outcome.FAILED,
        time.monotonic() - started,
        ", ".join([*tally, detail] if detail else tally),
    )
    for finished in failures(results)[:MOST_FAILURES_SHOWN]:
        session.report(finished)


def failures(results: Sequence[Result]) -> list[Finished]:
    bad = (Outcome.FAILED, Outcome.TIMED_OUT)
    return [result.finished for result in results if result.finished.outcome in bad]


def rank_commands(case: Case, ranks: int) -> Iterator[Command]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    for rank in range(ranks):
        variables = {"RANK": rank, "LOCAL_RANK": rank, "MASTER_ADDR": "127.0.0.1"}
        variables |= {"WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks, "MASTER_PORT": port}
        yield case.command(f"parity-ranks/{case.name}-{rank}", variables)


def parity(session: Session) -> None:
    started = time.monotonic()
    cases = list_cases(session)
    results = run_tests(session, [case.command(f"parity/{case.name}") for case in cases])
    summarise(session, "parity", started, results)
    session.suspects += [finished.command for finished in failures(results)]

    if session.cards < 2:
        session.table.add("parity-ranks", Outcome.SKIPPED, 0, "it needs a second GPU")
        return
    started = time.monotonic()
    shared = [case for case, result in zip(cases, results, strict=True) if "ranks" in result.record]
    on_ranks = [
        result for case in shared for result in run_tests(session, list(rank_commands(case, 2)), 2)
    ]
    summarise(session, "parity-ranks", started, on_ranks, "as two processes for each test")


def products(session: Session) -> None:
    """The tests take the products from a real step of the model that is described to them."""
    started = time.monotonic()
    (step,) = list_cases(session, "*.TimedProductsOfAStepAreExact")
    (ceiling,) = list_cases(session, "*.TimedProductsOfTheCeilingAreExact")
    commands = {}
    for size in session.plan.batch_sizes:
        for variant in session.plan.variants(size):
            workload = variant.workload
            described = vars(workload) | {
                "precision": variant.precision,
                "dense_features": DENSE_FEATURES,
                "tables": len(workload.table_rows),
            }
            variables = {"HOTROW_TIMED_WORKLOAD": json.dumps(described)}
            name = f"products/{size}-{variant.precision}"
            commands[name] = step.command(name, variables)
            if variant.name == "bf16":
                commands["ceiling"] = ceiling.command("products/ceiling", variables)
    # Two at once, since each has a whole model's activations on the card.
    results = run_tests(session, list(commands.values()), 2)
    shapes = sum(int(result.record.get("product_shapes", 0)) for result in results)
    summarise(session, "products", started, results, f"with {shapes} shapes")
    session.suspects += [finished.command for finished in failures(results)]
