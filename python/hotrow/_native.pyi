import enum
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from hotrow._screen import Screen

_Path = str | os.PathLike[str]
_Capsule = Any

VERSION: str

class Error(RuntimeError): ...
class DataError(Error, ValueError): ...
class OptionError(Error, ValueError): ...

def train_options() -> list[tuple[str, str, str, bool]]: ...
def eval_options() -> list[tuple[str, str, str, bool]]: ...
def require_option(name: str, /) -> None: ...
def read_options(arguments: list[str], screen: Screen, /) -> dict[str, list[str]]: ...
def fit(
    arguments: list[str],
    streams: dict[str, _Capsule],
    scratch: _Path | None,
    has_classes: bool,
    screen: Screen,
    callback: Callable[[str], bool],
    /,
) -> None: ...
def load(arguments: list[str], streams: dict[str, _Capsule], screen: Screen, /) -> Model: ...
def predict_values(
    model: Model,
    columns: dict[str, object],
    context: dict[str, object],
    rows: int,
    plain: Callable[[object], object],
    /,
) -> tuple[NDArray[np.float64], list[str]] | None: ...
def export(
    model: _Path,
    output: _Path,
    takes_rows: bool,
    external_data: bool,
    overwrite: bool,
    screen: Screen,
    /,
) -> None: ...

class Scratch:
    def __init__(self, parent: _Path, /) -> None: ...
    def path(self) -> Path: ...
    def close(self) -> None: ...

class Model:
    def predict(
        self, data: list[str], streams: dict[str, _Capsule], screen: Screen, /
    ) -> NDArray[np.float64]: ...
    def evaluate(
        self, data: list[str], streams: dict[str, _Capsule], weight_column: str, screen: Screen, /
    ) -> str: ...
    def recommend(
        self, arguments: list[str], streams: dict[str, _Capsule], screen: Screen, /
    ) -> _Capsule: ...
    def save(self, path: _Path, overwrite: bool, estimator: str, screen: Screen, /) -> None: ...
    def labels(self) -> list[list[str]]: ...
    def features(self) -> list[str]: ...
    def file_names(self) -> list[str]: ...
    def file(self, name: str, /) -> bytes: ...
    def table(self, number: int, screen: Screen, /) -> NDArray[np.float32]: ...
    def vocabulary(self, number: int, /) -> dict[int | str, int]: ...

class Rule(enum.Enum):
    SGD = 0
    ADAGRAD = 1
    ADAM = 3

class TableConfig:
    name: Final[str]
    rows: Final[int]
    dim: Final[int]
    rule: Final[Rule]
    held_rows: Final[int]
    row_bytes: Final[int]
    def __init__(
        self,
        name: str,
        rows: int,
        dim: int,
        rule: Rule,
        bound: float,
        seed: int,
        rank: int,
        ranks: int,
        /,
    ) -> None: ...
    def key_of(self, row: int, /) -> int: ...
    def first_key(self, rank: int, /) -> int: ...

class RowStep:
    def __init__(
        self, rate: float, scale: float, eps: float, beta1: float, beta2: float, number: int, /
    ) -> None: ...

def share_budget(tables: list[TableConfig], budget: int, /) -> list[int]: ...
def parse_budget(text: str, /) -> int: ...

class Device:
    def __init__(self, tensor: _Capsule, threads: int, /) -> None: ...
    def free_bytes(self) -> int: ...
    def sort(self, stream: int, bags: list[Bags], /) -> list[int]: ...
    def sum_gradients(
        self, stream: int, jobs: list[tuple[Table, Bags, _Capsule, _Capsule]], /
    ) -> None: ...
    def update(
        self, stream: int, jobs: list[tuple[Table, _Capsule, _Capsule, RowStep]], /
    ) -> None: ...

class Bags:
    @staticmethod
    def words(ids: int, bags: int, /) -> int: ...

class Table:
    def __init__(
        self,
        device: Device,
        stream: int,
        config: TableConfig,
        slots: int,
        spill_dir: _Path | None,
        /,
    ) -> None: ...
    def take(
        self,
        stream: int,
        ids: _Capsule,
        offsets: _Capsule,
        count: int,
        are_keys: bool,
        is_mean: bool,
        words: _Capsule,
        /,
    ) -> Bags: ...
    def pool(self, stream: int, bags: Bags, pooled: _Capsule, /) -> None: ...
    def pool_rows(self, stream: int, bags: Bags, rows: _Capsule, pooled: _Capsule, /) -> None: ...
    def read(self, stream: int, is_state: bool, first: int, values: _Capsule, /) -> None: ...
    def write(self, stream: int, is_state: bool, first: int, values: _Capsule, /) -> None: ...
