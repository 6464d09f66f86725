"""Lays the benchmark's results out as text."""

from collections.abc import Sequence

from results import AnyRepeat, Comparison, RanksRepeat, Repeat
from targets import (
    FIRST_STEP,
    PEAK_OVER_NEEDED,
    RANKS_SPEEDUP,
    RANKS_TARGETS,
    SCALING,
    SHARE_OF_CEILING,
    SPEEDUP,
    TARGETS,
    Figure,
    Target,
)
from workloads import RANKS

GIB = 2**30
FIGURES: Sequence[Figure[Repeat]] = (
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
        "The ceiling is the faster of the two best products over the model's FLOPs per sample.",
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
            "met" if target.is_met_by(comparison) else "MISSED",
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


def render(comparisons: list[Comparison[Repeat]], threads: int, peer_versions: str) -> str:
    return "\n\n".join(
        [
            figures_table(FIGURES, comparisons),
            conditions(comparisons, threads, peer_versions),
            targets_table(TARGETS, comparisons),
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
