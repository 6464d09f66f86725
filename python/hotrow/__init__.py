"""A fast, exact trainer for click-through models. `hotrow.torch` serves PyTorch models."""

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
    "RunWarning",
    "load",
    "options",
]

if TYPE_CHECKING:
    from hotrow import torch as torch
    from hotrow._classifier import Classifier, NotFittedError, load
    from hotrow._options import options
    from hotrow._screen import RunWarning
else:

    def __getattr__(name):
        # Each part's libraries take long to import, and the command needs none of them.
        if name == "torch":
            return importlib.import_module("hotrow.torch")
        if name not in __all__:
            raise AttributeError(f"module 'hotrow' has no attribute {name!r}")
        home = "hotrow._options" if name == "options" else "hotrow._classifier"
        return getattr(importlib.import_module(home), name)

    def __dir__():
        return [*__all__, "__version__"]
