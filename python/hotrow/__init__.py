"""A fast, exact trainer for click-through and recommendation models.

`hotrow.torch` serves PyTorch models.
"""

import importlib
from typing import TYPE_CHECKING

from hotrow import _calls as _calls  # Now, so that later exit handlers still have their threads.
from hotrow._native import VERSION, DataError, Error, OptionError

__version__ = VERSION
__all__ = [
    "Classifier",
    "DataError",
    "Error",
    "NotFittedError",
    "OptionError",
    "Recommender",
    "Regressor",
    "RunWarning",
    "load",
    "options",
]

if TYPE_CHECKING:
    from hotrow import torch as torch
    from hotrow._classifier import Classifier
    from hotrow._loading import load
    from hotrow._options import options
    from hotrow._recommender import Recommender
    from hotrow._regressor import Regressor
    from hotrow._scikit_learn import NotFittedError
    from hotrow._screen import RunWarning
else:
    _HOMES = {
        "Classifier": "_classifier",
        "NotFittedError": "_scikit_learn",
        "Recommender": "_recommender",
        "Regressor": "_regressor",
        "RunWarning": "_screen",
        "load": "_loading",
        "options": "_options",
    }

    def __getattr__(name):
        # Each part's libraries take long to import, and the command needs none of them.
        if name == "torch":
            return importlib.import_module("hotrow.torch")
        if name not in _HOMES:
            raise AttributeError(f"module 'hotrow' has no attribute {name!r}")
        return getattr(importlib.import_module(f"hotrow.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
