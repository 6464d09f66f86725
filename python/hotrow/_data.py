"""What users pass as X, y and sample_weight, as paths or as one Arrow table."""

import datetime
import numbers
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from hotrow._native import DataError

LABEL = "label"
# Values that hold for every row, by their columns.
Context = Mapping[str, Any] | None


def paths_in(data: Any) -> list[str]:
    items = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    return [os.fspath(item) for item in items] if are_paths else []


def is_pandas(data: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def is_polars(data: Any, kind: str) -> bool:
    return "polars" in sys.modules and isinstance(data, getattr(sys.modules["polars"], kind))


def is_missing(value: Any) -> bool:
    nulls = (sys.modules["pandas"].NA,) if "pandas" in sys.modules else ()
    return value is None or any(value is null for null in nulls) or bool(value != value)


def text_of(value: Any) -> Any:
    """A value, or a list of them, as a CSV file would spell it."""
    if isinstance(value, list | tuple | np.ndarray):
        return [text_of(item) for item in value]
    if is_missing(value):
        return None
    if isinstance(value, str | bytes):
        return value
    if not isinstance(value, numbers.Real | np.generic | Decimal | datetime.date | UUID):
        raise TypeError(f"it holds a {type(value).__name__}")
    return str(value)


def array_of(values: Any) -> Any:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        if getattr(values, "dtype", object) != object:  # noqa: E721 (A dtype is no type.)
            raise
    # Such as numbers among words, which no Arrow type holds.
    return pa.array([text_of(value) for value in values])


def categories_of(series: Any) -> Any:
    names, codes = series.cat.categories, series.cat.codes.to_numpy()
    # Intervals are the result of pandas.cut.
    dictionary = array_of(names.astype(str) if is_pandas(names, "IntervalIndex") else names)
    if isinstance(dictionary, pa.ChunkedArray):
        dictionary = dictionary.combine_chunks()
    return pa.DictionaryArray.from_arrays(codes, dictionary, mask=codes < 0)


def column_of(values: Any, place: str) -> Any:
    """It keeps the type that the values have, and their nulls."""
    try:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        if is_polars(values, "Series"):
            kind = str(values.dtype)
            if kind == "Object":  # Its Arrow form is the objects' addresses.
                return array_of(values.to_list())
            # Arrow has no such integers.
            return pa.chunked_array(values.cast(str) if kind.endswith("Int128") else values)
        if type(values).__module__.startswith("pandas") and not is_table(values):
            series = sys.modules["pandas"].Series(values, copy=False)
            if hasattr(series, "sparse"):
                series = series.sparse.to_dense()
            return categories_of(series) if hasattr(series, "cat") else array_of(series)
        if hasattr(values, "__arrow_c_stream__") and not is_pandas(values, "Series"):
            return pa.chunked_array(values)
        if isinstance(values, tuple):
            values = list(values)
        if not isinstance(values, np.ndarray | list) and not is_pandas(values, "Series"):
            values = np.asarray(values)
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(
                column_of(values.ravel(), place), values.shape[1]
            )
        return array_of(values)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DataError(
            f"{place} cannot be read: {error}. Give it one type, as with astype(str)."
        ) from error


def values_of_context(context: Any) -> dict[str, Any]:
    if hasattr(context, "columns") or not (context is None or hasattr(context, "keys")):
        raise DataError("`context` is a dict or a Series, with one value for each of its columns.")
    return {} if context is None else dict(context)


def by_columns(data: Any) -> Any:
    """Rows that are each a dict, as a dict of columns. Any other data stays as it is."""
    if not isinstance(data, list) or not data or not all(isinstance(row, dict) for row in data):
        return data
    names = dict.fromkeys(chain.from_iterable(data))
    return {name: [row.get(name) for row in data] for name in names}


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns") or hasattr(data, "schema")


def has_names(data: Any) -> bool:
    is_stream = hasattr(data, "__arrow_c_stream__") and not is_pandas(data, "Series")
    return is_stream or isinstance(data, Mapping) or is_pandas(data, "DataFrame")


def matrix_of(data: Any, place: str) -> Any:
    if type(data).__name__ == "LazyFrame":
        raise DataError(f"{place} is a LazyFrame. Give the result of its collect().")
    # As objects, since a word among a list's values would turn the others into words, even NaN.
    kind = object if isinstance(data, list | tuple) else None
    matrix = data if np.ma.isMaskedArray(data) else np.asarray(data, dtype=kind)
    if matrix.ndim != 2:
        shape = f" of {matrix.ndim} dimensions" if matrix.ndim else ""
        raise DataError(
            f"{place} is a {type(data).__name__}{shape}. Reshape your data to a 2-D array, or "
            "give a data frame, an Arrow table, a dict of columns or paths."
        )
    if matrix.dtype.kind == "c":
        raise DataError(f"{place}: Complex data not supported. Give each part its own column.")
    if matrix.shape[1] == 0:
        raise DataError(
            f"{place} has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    return matrix


def table_of(data: Any, place: str) -> pa.Table:
    if hasattr(type(data), "toarray"):
        raise DataError(f"{place} is sparse. Give its toarray(), or the ids that it encodes.")
    # Column by column, which leaves a data frame's index out, and names a column that fails.
    if isinstance(data, Mapping) or is_pandas(data, "DataFrame"):
        pairs = [(str(name), values) for name, values in data.items()]
    elif is_polars(data, "DataFrame"):
        pairs = list(data.to_dict().items())
    elif has_names(data):
        return pa.table(data)
    else:
        pairs = [(f"x{i}", column) for i, column in enumerate(matrix_of(data, place).T)]
    columns = [column_of(values, f"{place}: column {name!r}") for name, values in pairs]
    for (name, _), column in zip(pairs, columns, strict=True):
        if len(column) != len(columns[0]):
            raise DataError(
                f"{place}: column {name!r} has {len(column):,} rows, and {pairs[0][0]!r} has "
                f"{len(columns[0]):,}. Give columns of one length."
            )
    return pa.table(columns, names=[name for name, _ in pairs])


def labels_of(y: Any) -> pa.Table:
    """With y's own names, if it has any that an option can hold."""
    if is_table(y):
        return table_of(y, "y")
    if len(getattr(y, "shape", ())) == 2 or (isinstance(y, list) and np.ndim(y[:1]) == 2):
        table = table_of(y, "y")
        count = table.num_columns
        return table.rename_columns(
            [LABEL] if count == 1 else [f"{LABEL}{i}" for i in range(count)]
        )
    name = getattr(y, "name", None)
    is_usable = isinstance(name, str) and name.strip() and "," not in name
    return pa.table({name if is_usable else LABEL: column_of(y, "y")})


@dataclass
class Data:
    """One split. The engine knows a table by its `name`."""

    name: str
    paths: list[str]
    table: pa.Table | None
    is_by_position: bool = False

    @classmethod
    def of(cls, data: Any, name: str) -> "Data":
        if paths := paths_in(data):
            return cls(name, paths, None)
        return cls(name, [], None if data is None else table_of(data, name), not has_names(data))

    def put(self, column: str, values: Any, argument: str) -> None:
        """Takes the place of any column of this name, so that a label is never a feature too."""
        if self.table is None:
            raise DataError(
                f"{argument} can only be given with data in memory. For files, name their column "
                "in an option."
            )
        if len(values) != len(self.table):
            raise DataError(
                f"{argument} has {len(values):,} rows, and {self.name} has {len(self.table):,}. "
                "Give one value for each row."
            )
        others = [i for i, name in enumerate(self.table.column_names) if name != column]
        self.table = self.table.select(others).append_column(column, values)

    def put_context(self, context: Mapping[str, Any]) -> None:
        for name, value in context.items():
            if self.table is None:
                raise DataError(
                    "`context` can only be given with data in memory. For files, add its columns "
                    "to them."
                )
            if name in self.table.column_names:
                raise DataError(f"{name!r} is in both X and `context`. Give it in one place.")
            once = column_of([value], f"`context`: column {name!r}")
            self.put(name, once.take(np.zeros(len(self.table), np.int64)), "context")

    def has_other(self, column: str, values: Any) -> bool:
        """Whether it has a column of this name, with other values."""
        if self.table is None or self.table.column_names.count(column) != 1:
            return False
        return not np.array_equal(self.table[column].to_numpy(), values.to_numpy())

    def put_labels(self, labels: pa.Table, names: Sequence[str]) -> None:
        if labels.num_columns != len(names):
            raise DataError(
                f"y has {labels.num_columns} columns, for the labels {list(names)}. Give one for "
                "each."
            )
        if set(labels.column_names) == set(names):
            labels = labels.select(names)
        for name, values in zip(names, labels.columns, strict=True):
            self.put(name, values, "y")

    def values_of(self, column: str) -> list[Any]:
        """The distinct ones, ascending. Empty for files."""
        if self.table is None or self.table.column_names.count(column) != 1:
            return []
        values = self.table[column].unique().to_pylist()
        return sorted(value for value in values if value is not None and value == value)

    def sources(self) -> list[str]:
        return self.paths if self.table is None else [self.name]

    def streams(self) -> dict[str, Any]:
        return {} if self.table is None else {self.name: self.table.__arrow_c_stream__()}


class Sources:
    """Tables or files by the options that take them, as the engine is given them."""

    def __init__(self, **given: Any) -> None:
        self._data = [Data.of(data, name) for name, data in given.items() if data is not None]

    def options(self) -> dict[str, list[str]]:
        return {data.name: data.sources() for data in self._data}

    def streams(self) -> dict[str, Any]:
        return {name: stream for data in self._data for name, stream in data.streams().items()}
