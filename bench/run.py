"""Trains the same models with hotrow and with TorchRec, side by side, and checks the targets.

Progress goes to standard error, the report to standard output, and every repeat's figures to
WORK_DIR/results.json. A missed target is reported, and is not an error.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import report
from process import CommandError
from results import Comparison, Repeat
from trainers import Hotrow, TorchRec, measure_ceiling
from workloads import PRECISIONS, WARMUP_STEPS, WORKLOADS, Workload

MIN_DATA_ROWS = 2_000_000


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    default_steps = ", ".join(f"{w.steps} for {w.name}" for w in WORKLOADS.values())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotrow", type=Path, required=True, help="the hotrow binary")
    parser.add_argument("--work_dir", type=Path, required=True, help="for data and results")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument(
        "--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all"
    )
    parser.add_argument("--repeats", type=positive, default=3, help="default: %(default)s")
    parser.add_argument(
        "--steps",
        type=positive,
        help=f"timed steps after {WARMUP_STEPS} of warm-up; default: {default_steps}",
    )
    return parser.parse_args()


def compare(
    hotrow: Hotrow,
    peer: TorchRec,
    workloads: list[Workload],
    precision: str,
    repeats: int,
    data_dir: Path,
) -> list[Comparison]:
    """Alternates ceiling, hotrow and peer, because the machine's speed drifts between runs."""
    comparisons = [Comparison(workload.name, precision, []) for workload in workloads]
    for repeat in range(1, repeats + 1):
        ceiling = measure_ceiling(hotrow, peer, precision)
        for workload, comparison in zip(workloads, comparisons, strict=True):
            ours, cost = hotrow.train(workload, precision, data_dir)
            theirs = peer.train(workload, precision, data_dir)
            comparison.repeats.append(Repeat(ceiling, cost, ours, theirs))
            print(
                f"{report.title(comparison)}, repeat {repeat} of {repeats}: hotrow "
                f"{ours.samples_per_second:,.0f}, peer {theirs.samples_per_second:,.0f} samples/s",
                file=sys.stderr,
            )
    return comparisons


def main() -> None:
    args = parse_arguments()
    workloads = [WORKLOADS[name] for name in args.workloads]
    if args.steps:
        workloads = [replace(workload, steps=args.steps) for workload in workloads]
    hotrow = Hotrow(args.hotrow.resolve(), args.work_dir / "hotrow", "cpu", args.threads)
    peer = TorchRec(args.threads)

    args.work_dir.mkdir(parents=True, exist_ok=True)
    comparisons = []
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        data_dir = Path(scratch) / "clicks"
        rows = max(MIN_DATA_ROWS, *(w.total_steps * w.batch_size for w in workloads))
        hotrow.generate(data_dir, rows)
        for precision in args.precisions:
            comparisons += compare(hotrow, peer, workloads, precision, args.repeats, data_dir)

    comparisons.sort(key=lambda comparison: comparison.workload)
    results = json.dumps([asdict(comparison) for comparison in comparisons], indent=2)
    (args.work_dir / "results.json").write_text(results + "\n")
    print(report.render(comparisons, args.threads, peer.versions()))


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"error: {error}")
