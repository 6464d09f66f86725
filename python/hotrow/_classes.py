"""A label's classes, between users' values and a model's words, which ignore letter case."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

PLAIN_WORDS = {"0": 0, "false": 0, "1": 1, "true": 1}


def word_of(value: Any) -> str:
    is_whole = isinstance(value, int | float) and value % 1 == 0
    return str(int(value) if is_whole else value).strip().lower()


def classes_of(words: list[str], values: list[Any]) -> NDArray[Any]:
    """In the model's order, and spelt as in `values` where they are there."""
    seen = {word_of(value): value for value in values}
    if not words:
        return np.array([seen.get("0", seen.get("false", 0)), seen.get("1", seen.get("true", 1))])
    plain = [int(word) if re.fullmatch(r"0|-?[1-9][0-9]*", word) else word for word in words]
    return np.array([seen.get(word_of(word), word) for word in plain])


def places_of(values: list[Any], words: list[str]) -> NDArray[np.intp]:
    """Each value's place among the model's classes, or -1."""
    numbers = {word_of(word): place for place, word in enumerate(words)} or PLAIN_WORDS
    codes = {value: numbers.get(word_of(value), -1) for value in set(values)}
    return np.fromiter(map(codes.__getitem__, values), np.intp)
