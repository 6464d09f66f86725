"""Checks hotrow on this machine's GPUs, and goes on after a failure."""

import argparse
import os
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpu_training.plan import GpuPlan

from runner.host import PLATFORMS, REHEARSAL, build_fact
from runner.processes import Outcome, Processes
from runner.report import Table, write_archive
from runner.session import Session
from runner.stages import GROUPS, PART_SECONDS, STAGES, Stage, chosen_parts, run_part, run_stage
from runner.survey import survey

REHEARSAL_FLAGS = (
    "--workload small --batch_sizes 128 384 --most_rows 100000 --samples 7680 --hstu_shapes tiny"
)
VARIABLES = f"""variables:
  CRITEO_DIR       has train.tsv and val.tsv; without it that stage is skipped
  RESULTS_DIR      gets table.txt and a log for each check [./gpu-results]
  RESULTS_ARCHIVE  gets all of that as one file [RESULTS_DIR/NAMES.tar.gz]
  BENCH_FLAGS      for bench/gpu_run.py, such as --most_rows 1000000 on a card with under 80 GB
  PART_SECONDS     the limit of each part; all other limits follow it [{PART_SECONDS}]"""


def parse_arguments() -> argparse.Namespace:
    groups = [
        f"  {name:<17}{' '.join(stage for stage in stages if stage in STAGES)}"
        for name, stages in GROUPS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="run",
        description=__doc__,
        epilog="\n".join(["names for several stages:", *groups, "", VARIABLES]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a part or a stage [all parts]")
    parser.add_argument(
        "--rehearse", action="store_true", help="run at small sizes on the CPU, with no card"
    )
    args = parser.parse_args()
    for name in args.names:
        if name not in (*GROUPS, *STAGES):
            parser.error(f"'{name}' is not a part or a stage. Use {', '.join([*GROUPS, *STAGES])}.")
    seconds = os.environ.get("PART_SECONDS") or str(PART_SECONDS)
    if not seconds.isdecimal():
        parser.error(f"PART_SECONDS is '{seconds}'. Give a whole number of seconds.")
    args.patience = int(seconds) / PART_SECONDS
    return args


def open_session(args: argparse.Namespace, results: Path, scratch: Path) -> Session:
    bench_flags = shlex.split(REHEARSAL_FLAGS) if args.rehearse else []
    bench_flags += shlex.split(os.environ.get("BENCH_FLAGS", ""))
    parser = argparse.ArgumentParser(prog="BENCH_FLAGS", add_help=False)
    GpuPlan.add_options(parser)
    plan = GpuPlan.of(parser.parse_known_args(bench_flags)[0])
    platform = REHEARSAL if args.rehearse else PLATFORMS[build_fact("toolkit")]
    title = f"hotrow {build_fact('commit')}, {platform.name}"
    table = Table(f"{title}: no figure here is a GPU's" if args.rehearse else title)
    return Session(platform, Processes(results, scratch, args.patience), table, plan, bench_flags)


def main() -> int:
    started = time.monotonic()
    args = parse_arguments()
    results = Path(os.environ.get("RESULTS_DIR") or "gpu-results").resolve()
    default_archive = results / f"{'-'.join(args.names) or 'all'}.tar.gz"
    archive = Path(os.environ.get("RESULTS_ARCHIVE") or default_archive)
    results.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="hotrow-") as scratch:
        session = open_session(args, results, Path(scratch))

        def stop(*_: object) -> None:
            session.processes.is_stopped = True

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, stop)
        print(session.table.title)
        run_stage(session, Stage(survey))
        for stages in chosen_parts(args.names):
            run_part(session, stages, started)
            if session.processes.is_stopped:
                session.table.add("run", Outcome.FAILED, 0, "a signal stopped it")
            # After each part, in case the host is taken away during the next one.
            (results / "table.txt").write_text(session.table.text())
            files = [results / "table.txt", *session.processes.logs, *session.attachments]
            write_archive(archive, results, files)
            if session.processes.is_stopped:
                break
            started = time.monotonic()

    verdict = "Some checks FAILED" if session.table.has_failure else "No check failed"
    print(f"{verdict}. The table and all logs are in {archive}.")
    return 1 if session.table.has_failure else 0


if __name__ == "__main__":
    sys.exit(main())
