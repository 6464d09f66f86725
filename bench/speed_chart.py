"""Draws the README's chart from the results.json files of `make bench`."""

import argparse
import json
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt


def speedups(results: dict[str, Any]) -> Iterator[tuple[str, list[float]]]:
    """Each comparison's name, and its ratio in each repeat."""

    def ratios(comparison: Any, ours: str, peer: str, rate: str) -> list[float]:
        return [repeat[ours][rate] / repeat[peer][rate] for repeat in comparison["repeats"]]

    for comparison in results["one_process"]:
        yield (
            f"Training {comparison['workload']} in {comparison['precision']}\nover TorchRec",
            ratios(comparison, "hotrow", "peer", "samples_per_second"),
        )
    yield (
        "Training mlperf on 2 ranks\nover TorchRec",
        ratios(results["ranks"], "hotrow", "peer", "samples_per_second"),
    )
    yield (
        "Your PyTorch model, wrapped\nover sparse=True",
        ratios(results["wrapped"], "wrapped", "sparse", "samples_per_second"),
    )
    yield (
        "Predicting with small\nover ONNX Runtime",
        ratios(results["predict"], "hotrow", "peer", "rows_per_second"),
    )


def draw(bars: dict[str, list[float]], hardware: str, output: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hotrow"})
    figure, axes = plt.subplots(figsize=(7, 0.9 + 0.5 * len(bars)), layout="constrained")
    for place, (name, repeats) in enumerate(bars.items()):
        median = statistics.median(repeats)
        axes.barh(name, median, color="tab:blue", height=0.65)
        axes.plot(repeats, [name] * len(repeats), "k|")
        axes.text(0.05, place, f"{median:.2f}x", va="center", color="w")
    axes.axvline(1, color="gray", linewidth=0.8, linestyle="--")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times as fast: the median, and a mark for each repeat")
    axes.set_title(hardware, fontsize="medium")
    figure.savefig(output, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="later files replace earlier parts")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    results: dict[str, Any] = {}
    for path in args.results:
        results |= json.loads(path.read_text())
    try:
        hardware = results["one_process"][0]["repeats"][0]["ceiling"]["hardware"]
        bars = dict(speedups(results))
    except KeyError as part:
        parser.error(f"the results have no part {part}: run `make bench` without skipping it")
    draw(bars, hardware, args.output)


if __name__ == "__main__":
    main()
