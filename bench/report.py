"""Lays the benchmark's results out as text."""

from results import Comparison
from targets import FIRST_STEP, PEAK_OVER_NEEDED, SHARE_OF_CEILING, SPEEDUP, TARGETS, Figure

GIB = 2**30
FIGURES = (
    Figure("samples/s, hotrow", "{:,.0f}", lambda r: r.hotrow.samples_per_second),
    Figure("samples/s, peer", "{:,.0f}", lambda r: r.peer.samples_per_second),
    SPEEDUP,
    Figure("best product, hotrow", "{:.0f} GFLOP/s", lambda r: r.ceiling.hotrow_gflops),
    Figure("best product, peer", "{:.0f} GFLOP/s", lambda r: r.ceiling.peer_gflops),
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


def aligned(rows: list[list[str]], left_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "   ".join(
            cell.ljust(widths[i]) if i < left_columns else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        for row in rows
    )


def title(comparison: Comparison) -> str:
    return f"{comparison.workload} {comparison.precision}"


def median_text(figure: Figure, comparison: Comparison) -> str:
    return figure.template.format(figure.median(comparison))


def figures_table(comparisons: list[Comparison]) -> str:
    header = ["", *map(title, comparisons)]
    rows = [[figure.name, *(median_text(figure, c) for c in comparisons)] for figure in FIGURES]
    return aligned([header, *rows], left_columns=1)


def conditions(comparisons: list[Comparison], threads: int, peer_versions: str) -> str:
    repeats = comparisons[0].repeats
    emulated = {c.precision for c in comparisons if not c.repeats[0].ceiling.native}
    lines = [
        f"Hardware: {repeats[0].ceiling.hardware}. Threads: {threads}. Data: synthetic.",
        f"Peer: {peer_versions}, with FBGEMM's fused Adagrad.",
        f"Repeats: {len(repeats)}. Figures are medians; ratios are taken within a repeat.",
        "The ceiling is the faster of the two best products over the model's FLOPs per sample.",
        "Needed memory is parameters, optimiser state and one batch's activations.",
        *(f"This machine has no {p} instructions: {p} is emulated." for p in sorted(emulated)),
    ]
    return "\n".join(lines)


def targets_table(comparisons: list[Comparison]) -> str:
    rows = [
        [
            "met" if target.is_met_by(comparison) else "MISSED",
            title(comparison),
            target.figure.name,
            median_text(target.figure, comparison),
            f"{target.relation} {target.figure.template.format(target.bound)}",
        ]
        for comparison in comparisons
        for target in TARGETS
        if target.applies_to(comparison)
    ]
    return aligned([["", "", "", "measured", "target"], *rows], left_columns=3)


def render(comparisons: list[Comparison], threads: int, peer_versions: str) -> str:
    return "\n\n".join(
        [
            figures_table(comparisons),
            conditions(comparisons, threads, peer_versions),
            targets_table(comparisons),
        ]
    )
