"""Keyword options, as the arguments of the command line's own parser."""

import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from hotrow import _native

Scalar: TypeAlias = str | float | os.PathLike[str] | np.generic
Value: TypeAlias = Scalar | Iterable[Scalar] | None

ONLY_FOR_THE_COMMAND = {
    "train_data": "Give the data to fit()",
    "val_data": "Give it to fit() as eval_set",
    "save_model": "The classifier keeps its model, and save() writes it",
    "nproc_per_node": "Use `hotrow train` for several ranks",
    "dist_timeout": "Use `hotrow train` for several ranks",
}
REPEATED = {name for name, _, _, is_repeated in _native.train_options() if is_repeated}
FOR_SCORING = {name for name, *_ in _native.eval_options()} - {
    "model",
    "data",
    "output",
    "overwrite",
    "weight_column",
    "group_column",
}


def options() -> dict[str, str]:
    """Each option of `Classifier`, with its values and its meaning. Defaults are in brackets."""
    described = {
        name: f"{values or 'True|False'}: {text}"
        for name, text, values, _ in _native.train_options()
        if name not in ONLY_FOR_THE_COMMAND
    }
    return {**described, "config": "PATH: Options from a TOML file; keywords win"}


NAMES = tuple(options())


def require_known(names: Iterable[str]) -> None:
    for name in names:
        if name in ONLY_FOR_THE_COMMAND:
            raise _native.OptionError(
                f"`{name}` is only for the command. {ONLY_FOR_THE_COMMAND[name]}."
            )
        if name not in NAMES:
            _native.require_option(name)


def words_of(value: Value) -> list[str]:
    if value is None:
        return []
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [word for item in value for word in words_of(item)]
    return [str(value)]


def arguments_of(given: Mapping[str, Value]) -> list[str]:
    arguments = []
    for name, value in given.items():
        words = words_of(value)
        if words and name not in REPEATED:
            words = [",".join(words)]
        arguments += [f"--{name}={word}" for word in words]
    return arguments
