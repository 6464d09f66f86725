"""A saved model that the engine holds open."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._calls import ending_before_exit
from hotrow._data import Sources
from hotrow._options import FOR_SCORING, arguments_of
from hotrow._scratch import scratch_folder
from hotrow._screen import Screen

CLASS_TASKS = ("binary", "multiclass")


@dataclass(frozen=True)
class Label:
    name: str
    task: str
    words: list[str]  # Its classes in the model's order. Empty for 0 and 1, and for numbers.

    @property
    def outputs(self) -> int:
        return len(self.words) if self.task == "multiclass" else 1


class Model:
    """It needs its folder only while it is being opened."""

    def __init__(
        self,
        path: Path,
        given: Mapping[str, list[str]],
        screen: Screen,
        later: Sources | None = None,
    ) -> None:
        """`later` has events and rows of side tables that the folder lacks."""
        self.later = later or Sources()
        self.options = {name: words for name, words in given.items() if name in FOR_SCORING}
        self.native = _native.load(
            arguments_of({**self.options, **self.later.options(), "model": path}),
            self.later.streams(),
            screen,
        )
        self.manifest = json.loads(self.native.file("manifest.json"))
        self.labels = [Label(name, task, words) for name, task, *words in self.native.labels()]
        self.label_names = [label.name for label in self.labels]
        used = self.manifest.get("columns", {}).get("used", [])
        self.side_columns = [column["name"] for column in used if "source" in column]
        tasks = {label.task for label in self.labels}
        self.has_only_classes = tasks <= set(CLASS_TASKS)
        self.has_several_binary_labels = len(self.labels) > 1 and tasks == {"binary"}

    @classmethod
    def of_files(
        cls, files: Mapping[str, bytes], options: Mapping[str, list[str]], later: Sources | None
    ) -> "Model":
        with scratch_folder() as scratch:
            for name, contents in files.items():
                (scratch / name).write_bytes(contents)
            return cls(scratch, options, Screen(False), later)

    def files(self) -> dict[str, bytes]:
        return {name: self.native.file(name) for name in self.native.file_names()}


class Tables(Mapping[str, NDArray[np.float32]]):
    """Each feature's rows. A table is copied out of the model when it is asked for."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model
        self._numbers = {name: number for number, name in enumerate(model.features())}

    @ending_before_exit()
    def __getitem__(self, feature: str) -> NDArray[np.float32]:
        return self._model.table(self._numbers[feature], Screen(False))

    def __contains__(self, feature: object) -> bool:
        return feature in self._numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)
