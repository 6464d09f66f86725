"""Keyword options, as the arguments of the command line's own parser."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from hotrow import _native
from hotrow._screen import warn

Scalar: TypeAlias = str | float | os.PathLike[str] | np.generic
Value: TypeAlias = Scalar | Iterable[Scalar] | None

ONLY_FOR_THE_COMMAND = {
    "train_data": "Give the data to fit()",
    "val_data": "Give it to fit() as eval_set",
    "save_model": "The estimator keeps its model, and save() writes it",
    "nproc_per_node": "Use `hotrow train` for several ranks",
    "dist_timeout": "Use `hotrow train` for several ranks",
}
# These take a table or files, and the model keeps their rows.
SIDE_TABLES = ("user_data", "item_data")
REPEATED = {name for name, _, _, is_repeated in _native.train_options() if is_repeated} | {
    "events",
    "data",
    "allowed_items",
}
FOR_SCORING = {name for name, *_ in _native.eval_options()} - {
    "model",
    "data",
    "output",
    "overwrite",
    "weight_column",
    "group_column",
    "events",
    *SIDE_TABLES,
}


# scikit-learn's names for two of the options.
ALIASES = {"random_state": "seed", "n_jobs": "threads"}


def options() -> dict[str, str]:
    """Each option of the estimators, with its values and its meaning. Defaults are in brackets."""
    described = {
        name: f"{values or 'True|False'}: {text}"
        for name, text, values, _ in _native.train_options()
        if name not in ONLY_FOR_THE_COMMAND
    }
    return {**described, "config": "PATH: Read options from a TOML file. Keywords override them"}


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


def whole_number(name: str, value: object) -> int:
    if isinstance(value, numbers.Integral):
        return int(value)
    raise _native.OptionError(f"`{name}` is {value!r}. Give a whole number, or None.")


def seed_of(random_state: object) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return whole_number("random_state", random_state)


def threads_of(n_jobs: object) -> int | None:
    """As in joblib, -1 is every CPU and -2 is all but one."""
    count = whole_number("n_jobs", n_jobs)
    if count == -1:
        return None  # The engine's default, which heeds a container's quota.
    return count if count >= 0 else max(len(os.sched_getaffinity(0)) + 1 + count, 1)


def with_aliases(
    given: Mapping[str, Value], random_state: object, n_jobs: object
) -> dict[str, Value]:
    """An alias wins, since scikit-learn's ensembles set `random_state` on their members."""
    meant: dict[str, Value] = {}
    if random_state is not None:
        meant["seed"] = seed_of(random_state)
    if n_jobs is not None:
        meant["threads"] = threads_of(n_jobs)
    for alias, name in ALIASES.items():
        if name in meant and given[name] not in (None, meant[name]):
            warn(f"`{name}` changes nothing, since `{alias}` is given too. Give one of them.")
    return {**given, **meant}
