"""Lays the benchmark's results out as text."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from harness.results import (
    AnyRepeat,
    Comparison,
    PredictRepeat,
    PrepareRepeat,
    RanksRepeat,
    ReadRepeat,
    Repeat,
    SpillRepeat,
    UncutRepeat,
    WrappedRepeat,
)
from harness.targets import (
    CAPPED_SPEED,
    FIRST_STEP,
    GROWTH,
    LEAST_BF16_GAIN,
    OVER_DENSE,
    OVER_SPARSE,
    PEAK_OVER_BUDGET,
    PEAK_OVER_NEEDED,
    PEAK_OVER_PLAN,
    PREDICT_SPEEDUP,
    PREDICT_TARGETS,
    PREPARE_RATE,
    PREPARE_SPEEDUP,
    PREPARE_TARGETS,
    RANKS_SPEEDUP,
    RANKS_TARGETS,
    READER_HEADROOM,
    READER_TARGETS,
    SCALING,
    SHARE_OF_CEILING,
    SPEEDUP,
    SPILL_TARGETS,
    SPILLED_SPEED,
    TARGETS,
    UNCUT_FIRST_STEP,
    UNCUT_TARGETS,
    WRAPPED_TARGETS,
    Figure,
    Target,
)
from harness.workloads import RANKS

GIB = 2**30
FIGURES: Sequence[Figure[Repeat]] = (
    Figure("samples/s, hotrow", "{:,.0f}", lambda r: r.hotrow.samples_per_second),
    Figure("samples/s, peer", "{:,.0f}", lambda r: r.peer.samples_per_second),
    SPEEDUP,
    Figure("best matmul, hotrow", "{:.0f} GFLOP/s", lambda r: r.ceiling.hotrow_gflops),
    Figure("best matmul, peer", "{:.0f} GFLOP/s", lambda r: r.ceiling.peer_gflops),
    SHARE_OF_CEILING,
    Figure("share of ceiling, peer", "{:.1%}", lambda r: r.share_of_ceiling(r.peer)),
    Figure("peak memory, hotrow", "{:.2f} GiB", lambda r: r.hotrow.peak_bytes / GIB),
    Figure("peak memory, peer", "{:.2f} GiB", lambda r: r.peer.peak_bytes / GIB),
    PEAK_OVER_NEEDED,
    FIRST_STEP,
    Figure("first step, peer", "{:.2f} s", lambda r: r.peer.seconds_to_first_step),
    Figure("training loss, hotrow", "{:.4f}", lambda r: r.hotrow.loss),
    Figure("training loss, peer", "{:.4f}", lambda r: r.peer.loss),
)
RANKS_FIGURES: Sequence[Figure[RanksRepeat]] = (
    Figure("samples/s, hotrow, 1 rank", "{:,.0f}", lambda r: r.one_rank.samples_per_second),
    Figure(f"samples/s, hotrow, {RANKS} ranks", "{:,.0f}", lambda r: r.hotrow.samples_per_second),
    Figure(f"samples/s, peer, {RANKS} ranks", "{:,.0f}", lambda r: r.peer.samples_per_second),
    SCALING,
    RANKS_SPEEDUP,
    Figure("bytes exchanged per sample, hotrow", "{:,.0f}", lambda r: r.exchanged_bytes_per_sample),
    Figure(f"training loss, hotrow, {RANKS} ranks", "{:.4f}", lambda r: r.hotrow.loss),
    Figure(f"training loss, peer, {RANKS} ranks", "{:.4f}", lambda r: r.peer.loss),
)
PREPARE_FIGURES: Sequence[Figure[PrepareRepeat]] = (
    Figure("rows", "{:,.0f}", lambda r: r.rows),
    PREPARE_RATE,
    Figure("rows/s, peer", "{:,.0f}", lambda r: r.peer_rows_per_second),
    PREPARE_SPEEDUP,
    GROWTH,
    Figure("one text file / budget", "{:.1f}", lambda r: r.day_bytes / r.budget_bytes),
    Figure("rows/s within the budget", "{:,.0f}", lambda r: r.rows / r.bounded.seconds),
    PEAK_OVER_BUDGET,
)
READER_FIGURES: Sequence[Figure[ReadRepeat]] = (
    Figure("rows/s read in order", "{:,.0f}", lambda r: r.in_order),
    Figure("rows/s read shuffled", "{:,.0f}", lambda r: r.shuffled),
    Figure("samples/s trained", "{:,.0f}", lambda r: r.trainer),
    READER_HEADROOM,
)
SPILL_FIGURES: Sequence[Figure[SpillRepeat]] = (
    Figure("samples/s, resident", "{:,.0f}", lambda r: r.resident),
    Figure("samples/s, spilled", "{:,.0f}", lambda r: r.spilled),
    SPILLED_SPEED,
    CAPPED_SPEED,
    Figure("resident rows / touched rows", "{:.1%}", lambda r: r.resident_share),
    Figure("fetched rows / a batch's rows", "{:.1%}", lambda r: r.fetched_share),
    Figure("file", "{:.1f} GiB", lambda r: r.file_bytes / GIB),
)
UNCUT_FIGURES: Sequence[Figure[UncutRepeat]] = (
    UNCUT_FIRST_STEP,
    Figure("samples/s", "{:,.0f}", lambda r: r.samples_per_second),
    Figure("peak memory", "{:.2f} GiB", lambda r: r.peak_bytes / GIB),
    PEAK_OVER_PLAN,
)
WRAPPED_FIGURES: Sequence[Figure[WrappedRepeat]] = (
    Figure("samples/s, wrapped", "{:,.0f}", lambda r: r.wrapped.samples_per_second),
    Figure("samples/s, sparse=True", "{:,.0f}", lambda r: r.sparse.samples_per_second),
    Figure("samples/s, dense gradients", "{:,.0f}", lambda r: r.dense.samples_per_second),
    OVER_SPARSE,
    OVER_DENSE,
    Figure("last loss, wrapped", "{:.4f}", lambda r: r.wrapped.loss),
    Figure("last loss, sparse=True", "{:.4f}", lambda r: r.sparse.loss),
)
PREDICT_FIGURES: Sequence[Figure[PredictRepeat]] = (
    Figure("rows/s, hotrow", "{:,.0f}", lambda r: r.hotrow.rows_per_second),
    Figure("rows/s, peer", "{:,.0f}", lambda r: r.peer.rows_per_second),
    PREDICT_SPEEDUP,
    Figure("one row, median, hotrow", "{:.0f} us", lambda r: r.hotrow.median_seconds * 1e6),
    Figure("one row, median, peer", "{:.0f} us", lambda r: r.peer.median_seconds * 1e6),
    Figure("one row, p99, hotrow", "{:.0f} us", lambda r: r.hotrow.p99_seconds * 1e6),
    Figure("one row, p99, peer", "{:.0f} us", lambda r: r.peer.p99_seconds * 1e6),
)


def aligned(rows: list[list[str]], left_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join(
            cell.ljust(widths[i]) if i < left_columns else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        for row in rows
    )


def title(comparison: Comparison[AnyRepeat]) -> str:
    return f"{comparison.workload} {comparison.precision}"


def median_text(figure: Figure[AnyRepeat], comparison: Comparison[AnyRepeat]) -> str:
    return figure.template.format(figure.median(comparison))


def figures_table(
    figures: Sequence[Figure[AnyRepeat]], comparisons: list[Comparison[AnyRepeat]]
) -> str:
    header = ["", *map(title, comparisons)]
    rows = [[figure.name, *(median_text(figure, c) for c in comparisons)] for figure in figures]
    return aligned([header, *rows], left_columns=1)


def repeats_line(repeats: int) -> str:
    return f"Repeats: {repeats}. Figures are medians; ratios are taken within a repeat."


def conditions(comparisons: list[Comparison[Repeat]], threads: int, peer_versions: str) -> str:
    repeats = comparisons[0].repeats
    emulated = {c.precision for c in comparisons if not c.repeats[0].ceiling.native}
    lines = [
        f"Hardware: {repeats[0].ceiling.hardware}. Threads: {threads}. Data: synthetic.",
        f"Peer: {peer_versions}, with FBGEMM's fused Adagrad.",
        repeats_line(len(repeats)),
        "The ceiling is the faster of the two best matmuls over the model's FLOPs per sample.",
        "Needed memory is parameters, optimiser state and one batch's activations.",
        *(f"This machine has no {p} instructions: {p} is emulated." for p in sorted(emulated)),
    ]
    return "\n".join(lines)


def ranks_conditions(repeats: int, hardware: str, cores: int, peer_versions: str) -> str:
    lines = [
        f"Hardware: {hardware}. Threads: 1 for each rank. Data: synthetic.",
        f"Peer: {peer_versions}, with FBGEMM's fused Adagrad.",
        "It uses DistributedModelParallel and its planner, over Gloo on loopback.",
        repeats_line(repeats),
        "Samples and bytes sent are summed over the ranks. Each rank has a full batch.",
    ]
    if cores < RANKS:
        lines.append("This machine has fewer cores than ranks: the ranks take turns.")
    return "\n".join(lines)


def targets_table(
    targets: Sequence[Target[AnyRepeat]], comparisons: list[Comparison[AnyRepeat]]
) -> str:
    rows = [
        [
            verdict(target.is_met_by(comparison)),
            title(comparison),
            target.figure.name,
            median_text(target.figure, comparison),
            f"{target.relation} {target.figure.template.format(target.bound)}",
        ]
        for comparison in comparisons
        for target in targets
        if target.applies_to(comparison)
    ]
    return aligned([["", "", "", "measured", "target"], *rows], left_columns=3)


def bf16_gains(comparisons: list[Comparison[Repeat]]) -> Iterator[str]:
    rates = {(c.workload, c.precision): FIGURES[0].median(c) for c in comparisons}
    for c in comparisons:
        if c.precision == "bf16" and c.repeats[0].ceiling.native and (c.workload, "fp32") in rates:
            gain = rates[c.workload, "bf16"] / rates[c.workload, "fp32"]
            met = verdict(gain >= LEAST_BF16_GAIN)
            yield f"{c.workload}: bf16 / fp32 {gain:.2f}x. Target of {LEAST_BF16_GAIN}: {met}"


def render(
    comparisons: list[Comparison[Repeat]], threads: int, peer_versions: str, peer_settings: str
) -> str:
    return "\n\n".join(
        [
            figures_table(FIGURES, comparisons),
            f"{conditions(comparisons, threads, peer_versions)}\nThe peer: {peer_settings}",
            targets_table(TARGETS, comparisons),
            "\n".join(bf16_gains(comparisons)),
        ]
    )


def render_ranks(
    comparison: Comparison[RanksRepeat], hardware: str, cores: int, peer_versions: str
) -> str:
    return "\n\n".join(
        [
            figures_table(RANKS_FIGURES, [comparison]),
            ranks_conditions(len(comparison.repeats), hardware, cores, peer_versions),
            targets_table(RANKS_TARGETS, [comparison]),
        ]
    )


def render_prepare(comparison: Comparison[PrepareRepeat], threads: int, peer_versions: str) -> str:
    lines = [
        f"Threads: {threads}. Data: synthetic text, to shuffled .npy files that are on the disk.",
        f"Peer: {peer_versions}, whose three preprocessing functions are timed on a slice.",
        "On that slice hotrow's ids equal the peer's: raw, contiguous, and with a threshold.",
        "The files are the same with the budget and without.",
        repeats_line(len(comparison.repeats)),
    ]
    return "\n\n".join(
        [
            figures_table(PREPARE_FIGURES, [comparison]),
            "\n".join(lines),
            targets_table(PREPARE_TARGETS, [comparison]),
        ]
    )


def render_readers(comparisons: list[Comparison[ReadRepeat]], hardware: str, threads: int) -> str:
    lines = [
        f"Hardware: {hardware}. Files are in the page cache.",
        "A reader has one thread, and Parquet's rates include decoding it.",
        f"The trainer has {threads}, and the small model.",
    ]
    return "\n\n".join(
        [
            figures_table(READER_FIGURES, comparisons),
            "\n".join(lines),
            targets_table(READER_TARGETS, comparisons),
        ]
    )


def render_spilling(
    tenths: list[Comparison[SpillRepeat]], uncut: list[Comparison[UncutRepeat]], hardware: str
) -> str:
    lines = [
        f"Hardware: {hardware}. Data: synthetic. Rows spill to a file in the work directory.",
        "Each run's loss equals the resident one's. The cap leaves the page cache almost nothing.",
        repeats_line(len(tenths[0].repeats)),
    ]
    return "\n\n".join(
        [
            figures_table(SPILL_FIGURES, tenths),
            figures_table(UNCUT_FIGURES, uncut),
            "\n".join(lines),
            targets_table(SPILL_TARGETS, tenths),
            targets_table(UNCUT_TARGETS, uncut),
        ]
    )


def render_wrapped(comparison: Comparison[WrappedRepeat], threads: int, peer_versions: str) -> str:
    lines = [
        f"Threads: {threads}. Data: synthetic. Peer: {peer_versions}, with its own Adagrad.",
        repeats_line(len(comparison.repeats)),
    ]
    return "\n\n".join(
        [
            figures_table(WRAPPED_FIGURES, [comparison]),
            "\n".join(lines),
            targets_table(WRAPPED_TARGETS, [comparison]),
        ]
    )


def render_predicting(comparison: Comparison[PredictRepeat], hardware: str, threads: int) -> str:
    lines = [
        f"Hardware: {hardware}. Threads: {threads}. Data: synthetic, raw values in memory.",
        f"Peer: ONNX Runtime {version('onnxruntime')}, on the exported model. The scores agree.",
        repeats_line(len(comparison.repeats)),
    ]
    return "\n\n".join(
        [
            figures_table(PREDICT_FIGURES, [comparison]),
            "\n".join(lines),
            targets_table(PREDICT_TARGETS, [comparison]),
        ]
    )


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"
