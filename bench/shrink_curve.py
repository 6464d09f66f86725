"""Draws validation AUC against the tables' memory, for `--fit shrink` and for a plain modulo.

Each point is one epoch of the `small` model, averaged over seeds. The full model has an fp32 row
and Adagrad's state for every id of the training data.
"""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import matplotlib.pyplot as plt
from harness import process
from harness.report import aligned
from harness.trainers import Hotrow, flags, model_flags
from harness.workloads import SMALL

DIVISORS = (3, 10, 30, 100, 300, 1000)
TARGET_DIVISOR = 100
MOST_AUC_LOST = 0.001
GENERATED_ROWS = {"train": 2_000_000, "val": 200_000}
MIB = 2**20


@dataclass(frozen=True)
class Point:
    table_bytes: int
    rows: int
    auc: float


@dataclass(frozen=True)
class Curve:
    full: Point
    shrunk: list[Point]  # One for each divisor.
    modulo: list[Point]


@dataclass(frozen=True)
class Experiment:
    hotrow: Hotrow
    train_data: Path
    val_data: Path
    batch_size: int
    seeds: int

    def train(self, **options: object) -> Point:
        model = model_flags(replace(SMALL, batch_size=self.batch_size))
        words = [word for word in model if not word.startswith("--num_embeddings")]
        words += self.hotrow.device_flags("fp32") + flags(
            train_data=self.train_data,
            val_data=self.val_data,
            output_dir=self.hotrow.output_dir,
            overwrite="true",
            save_model="false",
            feature_worth="false",
            **options,
        )
        aucs = []
        for seed in range(self.seeds):
            process.run([self.hotrow.binary, "train", *words, *flags(seed=seed)])
            summary = self.hotrow.summary()
            aucs.append(summary["val_auroc"])
        rows = summary["table_rows"]
        return Point(summary["embedding_bytes"] + rows, rows, statistics.mean(aucs))

    def modulo_sizes(self, rows: int, full_sizes: list[int]) -> str:
        """Cuts the largest tables to one size, so that small ones waste nothing."""
        sizes = sorted(full_sizes)
        most = max((rows - sum(sizes[:i])) // (len(sizes) - i) for i in range(len(sizes)))
        return ",".join(str(min(size, max(most, 1))) for size in full_sizes)

    def measure(self) -> Curve:
        full = self.train(min_count=1)
        plan = [
            self.hotrow.binary,
            "plan",
            "--json",
            *flags(train_data=self.train_data, min_count=1),
        ]
        full_sizes = [table["rows"] for table in json.loads(process.run(plan).stdout)["tables"]]
        budgets = [full.table_bytes // divisor for divisor in DIVISORS]
        return Curve(
            full,
            [self.train(fit="shrink", memory_budget=budget, min_count=1) for budget in budgets],
            [
                self.train(
                    num_embeddings_per_feature=self.modulo_sizes(
                        budget // SMALL.row_bytes, full_sizes
                    )
                )
                for budget in budgets
            ],
        )


def tabulate(curve: Curve) -> str:
    rows = [["memory", "MiB", "shrunk rows", "AUC", "modulo rows", "AUC"]]
    full = curve.full
    rows.append(
        ["all", f"{full.table_bytes / MIB:.2f}", f"{full.rows:,}", f"{full.auc:.4f}", "", ""]
    )
    for divisor, *points in zip(DIVISORS, curve.shrunk, curve.modulo, strict=True):
        cells = [cell for point in points for cell in (f"{point.rows:,}", f"{point.auc:.4f}")]
        rows.append([f"1/{divisor}", f"{full.table_bytes / divisor / MIB:.2f}", *cells])
    at = DIVISORS.index(TARGET_DIVISOR)
    auc = curve.shrunk[at].auc
    is_met = auc >= full.auc - MOST_AUC_LOST and auc > curve.modulo[at].auc
    target = f"1/{TARGET_DIVISOR} loses at most {MOST_AUC_LOST} and beats the modulo"
    return f"{aligned(rows, left_columns=1)}\n\n{target}: {'met' if is_met else 'MISSED'}"


def draw(curve: Curve, title: str, output: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hotrow"})
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, points in (("--fit shrink", curve.shrunk), ("id modulo table size", curve.modulo)):
        axes.plot([p.table_bytes / MIB for p in points], [p.auc for p in points], "o-", label=name)
    axes.axhline(curve.full.auc, color="gray", linewidth=0.8, linestyle="--")
    axes.plot(curve.full.table_bytes / MIB, curve.full.auc, "ks", label="a row for every id")
    axes.set(xscale="log", xlabel="Tables with optimiser state, MiB", ylabel="Validation AUC")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title(title, fontsize="medium")
    axes.legend(loc="lower right")
    figure.savefig(output, metadata={"Date": None})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotrow", type=Path, required=True, help="the hotrow binary")
    parser.add_argument("--output", type=Path, required=True, help="an .svg or .png file")
    parser.add_argument("--data", type=Path, help="has train.tsv and val.tsv; default: synthetic")
    parser.add_argument("--batch_size", type=int, default=SMALL.batch_size)
    parser.add_argument("--seeds", type=int, default=3, help="default: %(default)s")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        hotrow = Hotrow(args.hotrow.resolve(), Path(scratch) / "run", "auto")
        paths = [(args.data or Path(scratch)) / f"{name}.tsv" for name in GENERATED_ROWS]
        for seed, (path, rows) in enumerate(zip(paths, GENERATED_ROWS.values(), strict=True), 1):
            if not args.data:
                process.run([hotrow.binary, "generate", path, *flags(rows=rows, seed=seed)])
        curve = Experiment(hotrow, paths[0], paths[1], args.batch_size, args.seeds).measure()
        samples = hotrow.summary()["train_samples"]
    print(tabulate(curve))
    source = "rows" if args.data else "synthetic clicks"
    draw(curve, f"One epoch on {samples:,} {source} (bench/shrink_curve.py)", args.output)


if __name__ == "__main__":
    try:
        main()
    except (process.CommandError, OSError) as error:
        sys.exit(f"error: {error}")
