"""One table of the comparison. docs/reference/quality.md describes its folder."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import metrics

METRICS = {"binary": "AUC", "multiclass": "log loss", "regression": "MSE"}


@dataclass(frozen=True)
class Table:
    folder: Path
    label: str
    task: str
    ids: list[str] = field(default_factory=list)  # Only the peers are told that these are ids.
    time_column: str | None = None
    catboost: dict[str, Any] | None = field(default_factory=dict)  # None leaves it out.

    @classmethod
    def open(cls, folder: Path) -> "Table":
        return cls(folder, **json.loads((folder / "table.json").read_text()))

    def splits(self) -> dict[str, Path]:
        paths = {name: self.folder / f"{name}.parquet" for name in ("train", "val", "test")}
        return {name: path for name, path in paths.items() if name != "val" or path.exists()}

    def digest(self) -> str:
        files = [self.folder / "table.json", *self.splits().values()]
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]

    def labels(self, split: str) -> NDArray[Any]:
        return np.asarray(pd.read_parquet(self.splits()[split], columns=[self.label])[self.label])

    def judge(self, predicted: NDArray[np.float64]) -> tuple[float, float | None]:
        """The test metric, and the mean prediction over the mean label. Classes are sorted."""
        truth = self.labels("test")
        if self.task == "multiclass":
            classes = np.unique(self.labels("train"))
            predicted = predicted / predicted.sum(axis=1, keepdims=True)
            return float(metrics.log_loss(truth, predicted, labels=classes)), None
        metric = metrics.roc_auc_score if self.task == "binary" else metrics.mean_squared_error
        return float(metric(truth, predicted)), float(predicted.mean() / truth.mean())
