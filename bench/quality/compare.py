"""Runs hotrow and its peers on a folder of tables, and says who is ahead."""

import json
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from harness.process import CommandError, python, run

from quality.table import METRICS, Table

# Within these, two trainers are level.
AUC_MARGIN = 0.003
ERROR_MARGIN = 0.01


@dataclass(frozen=True)
class Fit:
    metric: float
    mean_ratio: float | None
    cpu_seconds: float


@dataclass(frozen=True)
class Outcome:
    table: str
    task: str
    fits: dict[str, list[Fit]]  # By trainer, for each seed.

    def mean_of(self, trainer: str, figure: str = "metric") -> float:
        return float(mean(getattr(fit, figure) for fit in self.fits[trainer]))

    def verdict(self) -> str:
        """Against CatBoost, or against LightGBM where CatBoost was left out."""
        ours = self.mean_of("hotrow")
        theirs = self.mean_of("catboost" if "catboost" in self.fits else "lightgbm")
        is_auc = self.task == "binary"
        lead = (ours - theirs) / AUC_MARGIN if is_auc else (1 - ours / theirs) / ERROR_MARGIN
        return "ahead" if lead > 1 else "level" if lead >= -1 else "behind"


def fit_hotrow(binary: Path, table: Table, seed: int, threads: int) -> Fit:
    """Its time is that of the whole command, with reading the data and saving the model."""
    splits = table.splits()
    flags: list[object] = ["--label", table.label, "--seed", seed, "--threads", threads]
    flags += ["--val_data", splits["val"]] if "val" in splits else []
    flags += ["--time_column", table.time_column] if table.time_column else []
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "scores.parquet"
        trained = run(
            [binary, "train", "--train_data", splits["train"], "--output_dir", scratch, *flags]
        )
        run([binary, "predict", "--model", scratch, "--data", splits["test"], "--output", output])
        scores = pd.read_parquet(output)
    columns: str | list[str] = table.label
    if table.task == "multiclass":
        columns = [f"{table.label}={name}" for name in np.unique(table.labels("train"))]
    return Fit(*table.judge(scores[columns].to_numpy()), trained.cpu_seconds)


def fit_peer(peer: str, table: Table, seed: int, threads: int, kept: Path) -> Fit:
    """CatBoost takes minutes, so a peer's figures are kept until it or the table changes."""
    path = kept / f"{peer}-{version(peer)}-{table.digest()}-{seed}-{threads}.json"
    if not path.exists():
        path.write_text(run([*python("quality.peer"), peer, table.folder, seed, threads]).stdout)
    return Fit(**json.loads(path.read_text()))


def compare_quality(
    binary: Path, folder: Path, seeds: int, threads: int, kept: Path
) -> list[Outcome]:
    tables = [Table.open(path.parent) for path in sorted(folder.glob("*/table.json"))]
    if not tables:
        raise CommandError(
            f"No folder in {folder} has a table.json. See docs/reference/quality.md."
        )
    kept.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for table in tables:
        print(f"quality on {table.folder.name}", file=sys.stderr)
        fits = {"hotrow": [fit_hotrow(binary, table, seed, threads) for seed in range(seeds)]}
        for peer in ["lightgbm"] if table.catboost is None else ["catboost", "lightgbm"]:
            # Trees vary little with the seed, and CatBoost takes minutes.
            fits[peer] = [fit_peer(peer, table, 0, threads, kept)]
        outcomes.append(Outcome(table.folder.name, table.task, fits))
    return outcomes


def render_quality(outcomes: list[Outcome]) -> str:
    lines = [
        "| Data set | Metric | hotrow | CatBoost | LightGBM | Verdict | CPU s, hotrow | "
        "CPU s, CatBoost | Predicted mean over real |",
        "|-" * 9 + "|",
    ]
    for one in outcomes:

        def cell(trainer: str, figure: str, form: str, one: Outcome = one) -> str:
            is_known = trainer in one.fits and getattr(one.fits[trainer][0], figure) is not None
            return format(one.mean_of(trainer, figure), form) if is_known else ""

        cells = [one.table, METRICS[one.task]]
        cells += [cell(name, "metric", "#.4g") for name in ("hotrow", "catboost", "lightgbm")]
        cells += [one.verdict()]
        cells += [cell(name, "cpu_seconds", ".1f") for name in ("hotrow", "catboost")]
        lines.append(f"| {' | '.join(cells)} | {cell('hotrow', 'mean_ratio', '.3f')} |")
    return "\n".join(lines)
