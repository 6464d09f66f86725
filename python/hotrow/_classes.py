"""A label's two classes, between users' values and a model's words, which are in lower case."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PLAIN_WORDS = {"0": 0, "false": 0, "1": 1, "true": 1}


def word_of(value: Any) -> str:
    is_whole = isinstance(value, int | float) and value % 1 == 0
    return str(int(value) if is_whole else value).strip().lower()


def classes_of(words: list[str], values: list[Any]) -> NDArray[Any]:
    """The negative class, then the positive one, spelt as in `values` where they are there."""
    seen = {word_of(value): value for value in values}
    if not words:
        return np.array([seen.get("0", seen.get("false", 0)), seen.get("1", seen.get("true", 1))])
    plain = [int(word) if word.removeprefix("-").isdecimal() else word for word in words]
    return np.array([seen.get(word_of(word), word) for word in plain])


def is_class(values: list[Any], words: list[str], positive: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each value is the class that `positive` says."""
    numbers = dict(zip(map(word_of, words), (0, 1), strict=True)) if words else PLAIN_WORDS
    codes = {value: numbers.get(word_of(value), -1) for value in set(values)}
    return np.asarray(np.fromiter(map(codes.__getitem__, values), np.int8) == positive)
