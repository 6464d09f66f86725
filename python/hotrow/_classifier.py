"""The estimator for labels that are classes."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._calls import ending_before_exit
from hotrow._classes import places_of
from hotrow._data import Context, Data, labels_of
from hotrow._estimator import Estimator, tasks_in
from hotrow._model import CLASS_TASKS, Model
from hotrow._record import Record
from hotrow._scikit_learn import ClassifierTags


class Classifier(ClassifierTags, Estimator):
    """A model of clicks or of other classes, for a table of named columns.

    The options are those of `hotrow train`, and `hotrow.options()` lists them. None leaves one at
    its default. With `verbose=False` nothing is printed. `random_state` and `n_jobs` are
    scikit-learn's names for `seed` and `threads`.
    """

    _has_classes = True
    classes_: Any  # An array, or one for each of several labels if any of them is multiclass.

    def predict_proba(self, X: Any, *, context: Context = None) -> Any:
        """A column for each of `classes_`. With several binary labels, each one's positive class.

        With several labels of which some are multiclass, it is a list with an array for each.
        `context` has values that hold for every row, such as a user's. They are read once.
        """
        model, record = self._require_fitted()
        shares = self._shares(X, model, record, context)
        if model.has_several_binary_labels:
            return np.column_stack([own[:, 1] for own in shares])
        ordered = [
            own[:, places_of(classes, label.words)]
            for own, classes, label in zip(
                shares, record.of_each_label(), model.labels, strict=True
            )
        ]
        return ordered if len(ordered) > 1 else ordered[0]

    def decision_function(self, X: Any, *, context: Context = None) -> Any:
        """The log-odds of `classes_[1]`, or of each label's positive class.

        For a multiclass label it is the logarithm of each class's probability.
        """
        # Given only predict_proba(), scikit-learn's roc_auc takes two labels for two classes.
        are_positives = self._require_fitted()[0].has_several_binary_labels

        def decide(shares: NDArray[np.float64]) -> NDArray[np.float64]:
            logs: NDArray[np.float64] = np.log(shares.clip(np.finfo(float).tiny))
            if are_positives:
                logs -= np.log1p(-shares.clip(max=np.nextafter(1, 0)))
                return logs
            return logs[:, 1] - logs[:, 0] if shares.shape[1] == 2 else logs

        shares = self.predict_proba(X, context=context)
        return [decide(own) for own in shares] if isinstance(shares, list) else decide(shares)

    def predict(self, X: Any, *, context: Context = None) -> NDArray[Any]:
        """The likeliest class. With several binary labels, 0 or 1 for each."""
        model, record = self._require_fitted()
        likeliest = self._likeliest(X, model, record, context)
        if model.has_several_binary_labels:
            return np.column_stack(likeliest).astype(np.int64)
        columns = [
            np.array(classes)[np.argsort(places_of(classes, label.words))][own]
            for own, classes, label in zip(
                likeliest, record.of_each_label(), model.labels, strict=True
            )
        ]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns) if len(columns) > 1 else np.asarray(columns[0])

    @ending_before_exit()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, without missing labels. `evaluate` has what suits clicks better."""
        model, record = self._require_fitted()
        likeliest = self._likeliest(X, model, record)
        truth = Data.of({"row": np.arange(len(likeliest[0]))}, "X")
        truth.put_labels(labels_of(y), model.label_names)
        assert truth.table is not None
        is_right, is_unknown = [], []
        for label, own in zip(model.labels, likeliest, strict=True):
            column = truth.table[label.name]
            is_unknown.append(np.asarray(column.is_null(nan_is_null=True)))
            is_right.append(is_unknown[-1] | (places_of(column.to_pylist(), label.words) == own))
        is_judged = ~np.all(is_unknown, axis=0)
        weights = is_judged * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(np.all(is_right, axis=0), weights=weights))

    def _shares(
        self, X: Any, model: Model, record: Record, context: Context
    ) -> list[NDArray[np.float64]]:
        """For each label, the probabilities of its classes in the model's order."""
        predictions = self._predictions(X, model, record, context)
        ends = accumulate((label.outputs for label in model.labels), initial=0)
        parts = [predictions[:, first:end] for first, end in pairwise(ends)]
        return [
            np.concatenate([1 - own, own], axis=1) if own.shape[1] == 1 else own for own in parts
        ]

    def _likeliest(
        self, X: Any, model: Model, record: Record, context: Context = None
    ) -> list[NDArray[np.intp]]:
        shares = self._shares(X, model, record, context)
        if np.isnan(shares[0]).any():
            raise _native.DataError("Rows that were skipped have no class. Use predict_proba().")
        return [own.argmax(axis=1) for own in shares]

    def _check_tasks(self, given: dict[str, list[str]]) -> None:
        if others := [task for task in tasks_in(given) if task not in CLASS_TASKS]:
            raise _native.OptionError(
                f"`task` has {others[0]!r}. A Classifier takes {' or '.join(CLASS_TASKS)}; for "
                "numbers, or a mix of tasks, use a Regressor."
            )
