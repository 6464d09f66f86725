"""What scikit-learn asks of an estimator beside its methods, given without importing it."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from hotrow._data import Data
from hotrow._native import DataError


class NotFittedError(ValueError, AttributeError):
    """The estimator has no model yet."""


def not_fitted(message: str) -> Exception:
    """It is scikit-learn's error too, for a program that could be waiting for that."""
    kind: type[Exception] = NotFittedError
    if theirs := sys.modules.get("sklearn.exceptions"):
        kind = type(kind.__name__, (kind, theirs.NotFittedError), {})
    return kind(message)


class ClassifierTags:
    _estimator_type = "classifier"  # Versions before 1.6 read this and _more_tags().

    def _more_tags(self) -> dict[str, Any]:
        return {
            "allow_nan": True,
            "multilabel": True,
            "multioutput": True,
            "X_types": ["2darray", "string"],
        }

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        return utils.Tags(
            estimator_type="classifier",
            target_tags=utils.TargetTags(required=False, multi_output=True),
            classifier_tags=utils.ClassifierTags(multi_label=True),
            input_tags=utils.InputTags(allow_nan=True, categorical=True, string=True),
        )


class RegressorTags:
    _estimator_type = "regressor"

    def _more_tags(self) -> dict[str, Any]:
        return {"allow_nan": True, "multioutput": True, "X_types": ["2darray", "string"]}

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        return utils.Tags(
            estimator_type="regressor",
            target_tags=utils.TargetTags(required=False, multi_output=True),
            regressor_tags=utils.RegressorTags(),
            input_tags=utils.InputTags(allow_nan=True, categorical=True, string=True),
        )


def spell_out_keywords(function: Callable[..., None], names: Iterable[str]) -> None:
    """Shows `names` in place of the function's **options, to scikit-learn and to notebooks."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    more = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    vars(function)["__signature__"] = signature.replace(parameters=own + more)


def fault_of_label(values: list[Any]) -> str:
    if len(values) == 1:
        return "y has only one class."
    is_continuous = any(isinstance(value, float) and value % 1 for value in values)
    return "Unknown label type: continuous." if is_continuous else ""


@contextmanager
def in_its_words(train: Data, labels: list[str]) -> Iterator[None]:
    """Adds to a refused fit's error the words by which scikit-learn knows the cause."""
    try:
        yield
    except DataError as error:
        causes = ["The weights are all zero."] * (
            "every training row has the weight 0" in str(error)
        )
        causes += [
            fault_of_label(train.values_of(name))
            for name in labels
            if f'label "{name}"' in str(error)
        ]
        error.args = (" ".join([str(error), *filter(None, causes)]),)
        raise
