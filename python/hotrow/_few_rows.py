"""The quick way to score a request's rows, which gives the same results as the way of a frame."""

import datetime
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._data import is_pandas, is_polars
from hotrow._model import Model
from hotrow._screen import warn

# Beyond these a frame is as quick, and shows its progress and heeds Ctrl-C.
MOST_ROWS = 4096
MOST_ROWS_AS_OBJECTS = 64
NUMBER_TYPES = frozenset(map(np.dtype, (np.int64, np.float64, np.float32)))
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def plain(value: object) -> object:
    """As one of Python's own types, with a time as (seconds,). NotImplemented if it has none."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.datetime) and not getattr(value, "nanosecond", 0):
        moment = value if value.tzinfo else value.replace(tzinfo=datetime.timezone.utc)
        return ((moment - EPOCH) // datetime.timedelta(microseconds=1) / 1e6,)
    if isinstance(value, np.number | np.bool_ | np.ndarray) and value.dtype.kind in "biufUO":
        return value.tolist()
    return list(value) if isinstance(value, tuple) else NotImplemented


def values_of(column: Any) -> object:
    if is_pandas(column, "Series"):
        column = column.to_numpy() if column.dtype in NUMBER_TYPES else column.to_numpy(object)
    if type(column) is np.ndarray and column.ndim > 0:
        if column.ndim == 1 and column.dtype in NUMBER_TYPES:
            return column
        return column.tolist() if column.dtype.kind in "biufUO" else None
    return column if isinstance(column, list) else None


def columns_in(X: Any) -> tuple[dict[str, Any], int] | None:
    """With the number of rows. None for data that has many rows, or no names."""
    if isinstance(X, Mapping):
        first: Any = next(iter(X.values()), None)
        if not hasattr(first, "__len__") or getattr(first, "ndim", 1) == 0:
            return None
        if len(first) > MOST_ROWS:
            return None
        return {name: values_of(column) for name, column in X.items()}, len(first)
    if is_polars(X, "DataFrame") and len(X) <= MOST_ROWS_AS_OBJECTS:
        return X.to_dict(as_series=False), len(X)
    if not is_pandas(X, "DataFrame") or len(X) > MOST_ROWS or not X.columns.is_unique:
        return None
    if len(X) > MOST_ROWS_AS_OBJECTS:
        return {name: values_of(column) for name, column in X.items()}, len(X)
    return dict(zip(X.columns.tolist(), X.to_numpy(object).T.tolist(), strict=True)), len(X)


def predict_few(X: Any, context: Mapping[str, Any], model: Model) -> NDArray[np.float64] | None:
    """None if it takes a frame to score these rows, or to say what is wrong with them."""
    columns, rows = columns_in(X) or ({}, 0)
    names = columns.keys()
    if rows == 0 or not names.isdisjoint(context) or not names.isdisjoint(model.side_columns):
        return None
    result = _native.predict_values(model.native, columns, dict(context), rows, plain)
    if result is None:
        return None
    for text in result[1]:
        warn(text)
    return result[0]
