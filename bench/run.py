"""Trains the same models with hotrow and with TorchRec, side by side, and checks the targets.

Further parts compare several ranks, preparing Criteo data, spilled tables with resident ones, a
wrapped PyTorch model with the plain one, predictions with ONNX Runtime's, quality with
CatBoost's and LightGBM's, next-item models with RecTools and FAISS, the server with FastAPI,
and daily updates with training from scratch.
Progress goes to standard error, the report to standard output, and every repeat's figures to
WORK_DIR/results.json. A missed target is reported, and is not an error.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from cpu_training.spilling import Spilling
from harness import report
from harness.process import CommandError
from harness.results import Comparison, RanksRepeat, Rate, Repeat
from harness.trainers import Hotrow, TorchRec, measure_ceiling
from harness.workloads import (
    PRECISIONS,
    RANKS,
    RANKS_PRECISION,
    RANKS_WORKLOAD,
    SPILL_WORKLOAD,
    WARMUP_STEPS,
    WORKLOADS,
    Workload,
)
from predicting.compare import compare_predicting
from preparing.compare import LAYOUTS, Preparation
from quality.compare import compare_quality, render_quality
from recommending.compare import Recommending
from serving.compare import Serving
from serving.impressions import LABEL, read_impressions
from serving.updates import Days, late_flights
from wrapping.compare import compare_wrapped

MIN_DATA_ROWS = 2_000_000
CORES = len(os.sched_getaffinity(0))
PARTS = {
    "one_process": "the comparison in one process",
    "ranks": f"the comparison on {RANKS} ranks, of {RANKS_WORKLOAD.name} in {RANKS_PRECISION}",
    "prepare": "the comparison in preparing data, and the readers' rates",
    "spill": "the runs with tables that spill",
    "torch": "the PyTorch model, wrapped and plain",
    "predict": "the comparison of predictions",
    "quality": "the comparison of quality, which needs --tables",
    "recommend": "the next-item models, and with --logs and --impressions their quality",
    "serve": "the server beside FastAPI, calls from Python, and the soak",
    "update": "daily updates, on --impressions and on --flights",
}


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
        "--threads",
        type=positive,
        default=CORES,
        help="of the comparison in one process; default: all",
    )
    parser.add_argument("--repeats", type=positive, default=3, help="default: %(default)s")
    parser.add_argument(
        "--steps",
        type=positive,
        help=f"timed steps after {WARMUP_STEPS} of warm-up; default: {default_steps}, "
        f"{RANKS_WORKLOAD.steps} on several ranks",
    )
    parser.add_argument(
        "--prepare_rows",
        type=positive,
        default=20_000_000,
        help="each takes 700 bytes of disk; default: %(default)s",
    )
    parser.add_argument("--spill_repeats", type=positive, default=1, help="default: %(default)s")
    parser.add_argument(
        "--tables", type=Path, help="a folder of tables; see docs/reference/quality.md"
    )
    parser.add_argument(
        "--logs", type=Path, nargs="+", default=[], help="see docs/reference/quality.md"
    )
    parser.add_argument(
        "--impressions", type=Path, help="of KuaiRand; see docs/reference/quality.md"
    )
    parser.add_argument("--flights", type=Path, help="nycflights13; see docs/reference/quality.md")
    parser.add_argument("--soak_seconds", type=positive, default=600, help="default: %(default)s")
    parser.add_argument(
        "--recommending_python",
        type=Path,
        default=sys.executable,
        help="one with RecTools and FAISS",
    )
    parser.add_argument(
        "--rectools_seconds", type=positive, default=600, help="default: %(default)s"
    )
    only = parser.add_mutually_exclusive_group()
    for part, what in PARTS.items():
        only.add_argument(f"--only_{part}", action="store_true", help=f"run only {what}")
        parser.add_argument(f"--skip_{part}", action="store_true", help=f"skip {what}")
    args = parser.parse_args()
    args.parts = chosen_parts(args)
    if not args.parts:
        parser.error("--only, --skip, --workloads, --precisions and --tables leave nothing")
    return args


def chosen_parts(args: argparse.Namespace) -> set[str]:
    parts = {part for part in PARTS if getattr(args, f"only_{part}")} or set(PARTS)
    if SPILL_WORKLOAD.name not in args.workloads:
        parts.discard("spill")
    if RANKS_WORKLOAD.name not in args.workloads or RANKS_PRECISION not in args.precisions:
        parts.discard("ranks")
    if args.tables is None:
        parts.discard("quality")
    return {part for part in parts if not getattr(args, f"skip_{part}")}


def compare(
    hotrow: Hotrow,
    peer: TorchRec,
    workloads: list[Workload],
    precision: str,
    repeats: int,
    data_dir: Path,
) -> list[Comparison[Repeat]]:
    """Alternates ceiling, hotrow and peer, because the machine's speed drifts between runs."""
    comparisons = [Comparison[Repeat](workload.name, precision, []) for workload in workloads]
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


def profiles(
    hotrow: Hotrow, workloads: list[Workload], precisions: list[str], data_dir: Path
) -> str:
    """Where a step's time goes, from one more run of each."""
    return "\n\n".join(
        f"{workload.name} {precision}\n{lines}"
        for workload in workloads
        for precision in precisions
        for lines in re.findall(
            r"^Profile.*(?:\n  .*)+", hotrow.profile(workload, precision, data_dir), re.MULTILINE
        )
    )


def compare_ranks(
    hotrow: Hotrow, peer: TorchRec, workload: Workload, repeats: int, data_dir: Path
) -> Comparison[RanksRepeat]:
    """hotrow's ranks run in the middle, next to both runs that they are compared with."""
    hotrow, peer = replace(hotrow, threads=1), replace(peer, threads=1)
    comparison = Comparison[RanksRepeat](workload.name, RANKS_PRECISION, [])
    for repeat in range(1, repeats + 1):
        alone, _ = hotrow.train(workload, RANKS_PRECISION, data_dir)
        ours, exchanged = hotrow.train_ranks(workload, RANKS_PRECISION, data_dir, RANKS)
        theirs = peer.train_ranks(workload, RANKS_PRECISION, data_dir, RANKS)
        one_rank = Rate(alone.samples_per_second, alone.loss)
        comparison.repeats.append(RanksRepeat(RANKS, one_rank, ours, theirs, exchanged))
        print(
            f"{report.title(comparison)} on {RANKS} ranks, repeat {repeat} of {repeats}: hotrow "
            f"{ours.samples_per_second:,.0f} (1 rank: {one_rank.samples_per_second:,.0f}), "
            f"peer {theirs.samples_per_second:,.0f} samples/s",
            file=sys.stderr,
        )
    return comparison


def publish(work_dir: Path, results: dict[str, object], text: str) -> None:
    """Called after each part, so that a failure in the next one loses nothing."""
    (work_dir / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    print(text, end="\n\n", flush=True)


def publish_lines(
    work_dir: Path, results: dict[str, object], name: str, parts: Iterable[Iterator[str]]
) -> None:
    lines: list[str] = []
    results[name] = lines
    for part in map(list, parts):
        lines += part
        publish(work_dir, results, "\n".join(part))


def run_training(
    args: argparse.Namespace, hotrow: Hotrow, peer: TorchRec, results: dict[str, object]
) -> None:
    workloads = [WORKLOADS[name] for name in args.workloads]
    ranks_workload = RANKS_WORKLOAD
    if args.steps:
        workloads = [replace(workload, steps=args.steps) for workload in workloads]
        ranks_workload = replace(ranks_workload, steps=args.steps)
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        data_dir = Path(scratch) / "clicks"
        rows = max(MIN_DATA_ROWS, *(w.total_steps * w.batch_size for w in workloads))
        ranks_rows = ranks_workload.total_steps * ranks_workload.batch_size * RANKS
        hotrow.generate(data_dir, max(rows, ranks_rows) if "ranks" in args.parts else rows)

        if "one_process" in args.parts:
            comparisons = []
            for precision in args.precisions:
                comparisons += compare(hotrow, peer, workloads, precision, args.repeats, data_dir)
            comparisons.sort(key=lambda comparison: comparison.workload)
            results["one_process"] = [asdict(comparison) for comparison in comparisons]
            text = report.render(comparisons, args.threads, peer.versions(), peer.settings())
            text += f"\n\n{profiles(hotrow, workloads, args.precisions, data_dir)}"
            publish(args.work_dir, results, text)

        if "ranks" in args.parts:
            on_ranks = compare_ranks(hotrow, peer, ranks_workload, args.repeats, data_dir)
            results["ranks"] = asdict(on_ranks)
            text = report.render_ranks(
                on_ranks, hotrow.summary()["hardware"], CORES, peer.versions()
            )
            publish(args.work_dir, results, text)


def run_preparation(
    args: argparse.Namespace, hotrow: Hotrow, peer: TorchRec, results: dict[str, object]
) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        preparation = Preparation(hotrow, args.prepare_rows, Path(scratch))
        comparison = preparation.compare(args.repeats)
        results["prepare"] = asdict(comparison)
        text = report.render_prepare(comparison, args.threads, peer.versions())
        publish(args.work_dir, results, text)

        readers = [preparation.compare_reader(layout, args.repeats) for layout in LAYOUTS]
        results["readers"] = [asdict(reader) for reader in readers]
        text = report.render_readers(readers, hotrow.summary()["hardware"], args.threads)
        publish(args.work_dir, results, text)


def run_spilling(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        spilling = Spilling(hotrow, Path(scratch) / "clicks", Path(scratch))
        hotrow.generate(spilling.data_dir, MIN_DATA_ROWS)
        tenths = [spilling.compare(SPILL_WORKLOAD, p, args.spill_repeats) for p in args.precisions]
        uncut = [spilling.train_uncut(precision) for precision in args.precisions]
    results["spilling"] = [asdict(comparison) for comparison in tenths]
    results["uncut"] = [asdict(comparison) for comparison in uncut]
    text = report.render_spilling(tenths, uncut, hotrow.summary()["hardware"])
    publish(args.work_dir, results, text)


def run_wrapped(
    args: argparse.Namespace, hotrow: Hotrow, peer: TorchRec, results: dict[str, object]
) -> None:
    comparison = compare_wrapped(hotrow.binary.parent / "python", args.threads, args.repeats)
    results["wrapped"] = asdict(comparison)
    text = report.render_wrapped(comparison, args.threads, peer.versions())
    publish(args.work_dir, results, text)


def run_predicting(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        comparison, hardware = compare_predicting(hotrow, Path(scratch), args.repeats)
    results["predict"] = asdict(comparison)
    publish(args.work_dir, results, report.render_predicting(comparison, hardware, args.threads))


def run_quality(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    kept = args.work_dir / "peers"
    outcomes = compare_quality(hotrow.binary, args.tables, args.repeats, args.threads, kept)
    results["quality"] = [asdict(outcome) for outcome in outcomes]
    publish(args.work_dir, results, render_quality(outcomes))


def run_recommending(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        bench = Recommending(hotrow, Path(scratch), args.repeats, args.recommending_python)
        parts = [*map(bench.product_share, args.precisions), bench.search(), bench.million_events()]
        parts += map(bench.quality, args.logs)
        parts += [bench.histories(args.impressions)] if args.impressions else []
        parts += [bench.rectools(log, args.rectools_seconds) for log in args.logs[:1]]
        publish_lines(args.work_dir, results, "recommend", parts)


def run_serving(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        log = read_impressions(args.impressions)
        bench = Serving(hotrow.binary, log, Path(scratch), args.repeats)
        parts = [bench.rates(), bench.python_calls(), bench.soak(args.soak_seconds)]
        publish_lines(args.work_dir, results, "serve", parts)


def run_updating(args: argparse.Namespace, hotrow: Hotrow, results: dict[str, object]) -> None:
    with tempfile.TemporaryDirectory(dir=args.work_dir) as scratch:
        clicks = Days(hotrow.binary, Path(scratch), read_impressions(args.impressions), LABEL)
        parts = [clicks.compare("KuaiRand" if args.impressions else "Synthetic clicks", 7, 6)]
        if args.flights:
            flights = Days(hotrow.binary, Path(scratch), late_flights(args.flights), "is_late")
            parts.append(flights.compare("Late flights", 60, 30))
        publish_lines(args.work_dir, results, "update", parts)


def main() -> None:
    args = parse_arguments()
    hotrow = Hotrow(args.hotrow.resolve(), args.work_dir / "hotrow", "cpu", args.threads)
    peer = TorchRec(args.threads)
    args.work_dir.mkdir(parents=True, exist_ok=True)
    results: dict[str, object] = {}
    if args.parts & {"one_process", "ranks"}:
        run_training(args, hotrow, peer, results)
    if "prepare" in args.parts:
        run_preparation(args, hotrow, peer, results)
    if "spill" in args.parts:
        run_spilling(args, hotrow, results)
    if "torch" in args.parts:
        run_wrapped(args, hotrow, peer, results)
    if "predict" in args.parts:
        run_predicting(args, hotrow, results)
    if "quality" in args.parts:
        run_quality(args, hotrow, results)
    if "recommend" in args.parts:
        run_recommending(args, hotrow, results)
    if "serve" in args.parts:
        run_serving(args, hotrow, results)
    if "update" in args.parts:
        run_updating(args, hotrow, results)


if __name__ == "__main__":
    try:
        main()
    except (CommandError, OSError) as error:
        sys.exit(f"error: {error}")
