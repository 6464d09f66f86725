"""The time of each kernel of a step, from the vendor's profiler."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.processes import Command, Finished, Outcome
from runner.session import Session

STEPS = 4  # After the warm-up.
# ncu saves the card's memory to replay a kernel. These tables are still far beyond any cache.
MOST_ROWS = 1_000_000
KERNELS_SHOWN = 12
FIRST_KERNEL = "BeginStep"
SECTIONS = ("SpeedOfLight", "MemoryWorkloadAnalysis", "Occupancy", "LaunchStats", "WarpStateStats")
# The card's clocks stay as they are. Kernels' names keep their template arguments.
NCU_OPTIONS = ["--clock-control", "none", "--rename-kernels", "0"]


@dataclass(frozen=True)
class Launch:
    kernel: str
    nanoseconds: float


def read_ncu(text: str) -> list[Launch]:
    """From its CSV of one metric, which has lines of progress before it and may have advice."""
    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return [
        Launch(row["Kernel Name"], float(row["Metric Value"].replace(",", "")))
        for row in rows
        if row["Metric Value"]
    ]


def read_rocprof(text: str) -> list[Launch]:
    rows = sorted(csv.DictReader(text.splitlines()), key=lambda row: int(row["Start_Timestamp"]))
    return [
        Launch(row["Kernel_Name"], int(row["End_Timestamp"]) - int(row["Start_Timestamp"]))
        for row in rows
    ]


def steady_step(launches: Sequence[Launch]) -> range:
    """The third. Earlier ones try out products, and the last have no batch loading beside them."""
    starts = [i for i, launch in enumerate(launches) if FIRST_KERNEL in launch.kernel]
    return range(starts[2], starts[3]) if len(starts) > 3 else range(0)


def short_name(kernel: str) -> str:
    plain = re.sub(r"^void |(\w+|<unnamed>|\(anonymous namespace\))::", "", kernel)
    return re.sub(r"^run_\w+<(.*)>\(Grid.*", r"\1", plain).strip()[:80]


def report_step(session: Session, finished: Finished, launches: Sequence[Launch]) -> range:
    step = steady_step(launches)
    if finished.outcome.is_bad or not step:
        outcome = finished.outcome if finished.outcome.is_bad else Outcome.FAILED
        session.report(replace(finished, outcome=outcome), "no whole step was profiled")
        return range(0)
    times: Counter[str] = Counter()
    for i in step:
        times[short_name(launches[i].kernel)] += round(launches[i].nanoseconds)
    total = sum(times.values())
    session.report(finished, f"the {len(step)} kernels of a step add up to {total / 1e6:.3f} ms")
    for kernel, nanoseconds in times.most_common(KERNELS_SHOWN):
        session.table.note(f"{nanoseconds / 1e6:7.3f} ms  {kernel}")
    return step


def with_ncu(session: Session, tool: str, train: Sequence[object]) -> None:
    """One quick pass finds a step's kernels, and a second one reads the counters of those."""
    times = session.processes.log_folder / "profile.csv"
    report = times.with_suffix(".ncu-rep")
    session.attachments += [times, report]
    times.write_text("")
    timing = ["--metrics", "gpu__time_duration.sum", "--cache-control", "none"]
    timing += ["--csv", "--print-units", "base", "--log-file", str(times)]
    finished = session.run_ours(Command("profile", [tool, *NCU_OPTIONS, *timing, *train]))
    text = times.read_text(errors="replace")
    finished = replace(finished, output=finished.output + text)
    step = report_step(session, finished, [] if finished.outcome.is_bad else read_ncu(text))
    if not step:
        return
    counters = [word for section in SECTIONS for word in ("--section", section)]
    counters += ["--launch-skip", str(step.start), "--launch-count", str(len(step))]
    counters += ["--page", "details", "--force-overwrite", "--export", str(report)]
    command = Command("profile-counters", [tool, *NCU_OPTIONS, *counters, *train])
    session.report(session.run_ours(command), f"in {report.name}")


def with_rocprof(session: Session, tool: str, train: Sequence[object]) -> None:
    folder = session.processes.log_folder
    trace = folder / "profile_kernel_trace.csv"
    session.attachments.append(trace)
    trace.unlink(missing_ok=True)
    options = ["--kernel-trace", "--output-format", "csv", "-d", folder, "-o", "profile", "--"]
    finished = session.run_ours(Command("profile", [tool, *options, *train]))
    report_step(session, finished, read_rocprof(trace.read_text()) if trace.exists() else [])
    session.table.add("profile-counters", Outcome.SKIPPED, 0, "only ncu's counters are read")


def profile(session: Session) -> None:
    tool = session.platform.require(session.platform.profiler, "profiler of GPU kernels")
    size = min(session.plan.batch_sizes)
    workload = replace(session.plan.standard(size).cut_to(MOST_ROWS), steps=STEPS)
    data_dir = session.generate("profile", workload.total_steps * size)
    train = session.hotrow("profile").train_command(workload, "bf16", data_dir)
    (with_ncu if session.platform.profiler == "ncu" else with_rocprof)(session, tool, train)
