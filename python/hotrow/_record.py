"""What the estimator knows beside its model, and where it finds that again."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrow._classes import classes_of
from hotrow._model import Model
from hotrow._native import DataError

FILE_NAME = "estimator.json"
VERSION = 1
Metrics = dict[str, Any]


@dataclass
class Record:
    """estimator.json, which docs/reference/model-format.md describes."""

    classes: list[
        Any
    ]  # Empty for a Regressor. A list for each of several labels with many classes.
    positive: int  # The place in `classes` of a binary label's positive one.
    columns: list[str] = field(default_factory=list)  # Empty if it was not fitted on a table.
    summary: Metrics | None = None
    history: list[Metrics] | None = None

    @classmethod
    def of(cls, model: Model, values_of: Callable[[str], list[Any]] | None) -> "Record":
        """`values_of` gives a label's values as the user has them. A Regressor has none."""
        if values_of is None:
            return cls([], 1)
        if model.has_several_binary_labels:
            return cls(list(range(len(model.labels))), 1)
        each = [classes_of(label.words, values_of(label.name)) for label in model.labels]
        # scikit-learn's scorers take the classes to be sorted.
        ordered = [np.sort(classes).tolist() for classes in each]
        positive = int(len(each[0]) > 2 or ordered[0][1] == each[0][1])
        return cls(ordered if len(ordered) > 1 else ordered[0], positive)

    def of_each_label(self) -> list[list[Any]]:
        return self.classes if isinstance(self.classes[0], list) else [self.classes]

    def shown_classes(self) -> Any:
        arrays = [np.array(classes) for classes in self.of_each_label()] if self.classes else [None]
        return arrays if len(arrays) > 1 else arrays[0]

    @classmethod
    def saved_with(cls, model: Model, path: Path) -> "Record | None":
        if FILE_NAME not in model.native.file_names():
            return None
        try:
            saved = json.loads(model.native.file(FILE_NAME))
            if saved["version"] != VERSION:
                raise ValueError(f"its version is {saved['version']}")
            if saved["positive"] not in (0, 1) or len(saved["classes"]) == 1:
                raise ValueError("its classes are not a model's")
            return cls(*(saved[each.name] for each in fields(cls)))
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(
                f"{path}: its {FILE_NAME} cannot be read: {error!r}. Copy the model again, or "
                "upgrade hotrow."
            ) from error

    @classmethod
    def in_pickle(cls, state: dict[str, Any]) -> "Record":
        if "_record" in state:
            return cls(**state["_record"])
        # The first release kept only the estimator's attributes.
        by_position = [f"x{i}" for i in range(state.get("n_features_in_", 0))]
        return cls(
            state["classes_"].tolist(),
            int(state["_order"][1]),
            list(state.get("feature_names_in_", by_position)),
            state.get("summary_"),
            state.get("history_"),
        )

    def text(self) -> str:
        return json.dumps({"version": VERSION, **vars(self)}, indent=2, default=str) + "\n"


def features_of(model: Model) -> list[str]:
    """Those that a row has to bring."""
    if "columns" in model.manifest:
        return [
            each["name"]
            for each in model.manifest["columns"]["used"]
            if each["role"] != "label" and "source" not in each
        ]
    schema: dict[str, list[str]] = model.manifest["schema"]
    return schema["dense"] + schema["sparse"]


def columns_of(model: Model, record: Record) -> list[str]:
    """What an array's columns stand for. Empty if that is not known."""
    if record.columns or "columns" not in model.manifest:
        return record.columns
    features = features_of(model)
    # These name places in an array, which may have had more columns than the model uses.
    return [] if all(re.fullmatch(r"x\d+", name) for name in features) else features


def importances_of(record: Record, model: Model) -> NDArray[np.float64]:
    worth = (record.summary or {}).get("feature_worth")
    if not worth:
        raise AttributeError(
            "This model has no feature_importances_, since the features' worth was not measured "
            "or not saved. Fit it with feature_worth=True and at least 128 validation rows."
        )
    lost = np.array([worth.get(name) or 0.0 for name in record.columns or features_of(model)])
    lost = lost.clip(min=0)
    return np.asarray(lost / (lost.sum() or 1), dtype=np.float64)


class RunResults:
    """The files beside a run's model. They are read before it, and count only if they then stay."""

    def __init__(self, path: Path) -> None:
        folder = path.absolute().parent if path.name == "manifest.json" else path.absolute()
        is_in_run = folder.name == "model" and (folder / "manifest.json").exists()
        self._run = folder.parent if is_in_run else folder
        self._summary = self._read("summary.json")

    def _read(self, name: str) -> bytes:
        with suppress(OSError):
            return (self._run / name).read_bytes()
        return b""

    def add_to(self, record: Record, model: Model) -> None:
        lines = self._read("metrics.jsonl").splitlines()
        summary = parsed(self._summary)
        is_of_model = str(summary.get("steps")) in ("0", model.manifest["training"].get("steps"))
        if is_of_model and self._read("summary.json") == self._summary:
            record.summary = summary
            record.history = [m for m in map(parsed, lines) if m.get("split") in ("val", "test")]


def parsed(text: bytes) -> Metrics:
    """Empty for a line that a kill cut short."""
    with suppress(TypeError, ValueError):
        return dict(json.loads(text))
    return {}
