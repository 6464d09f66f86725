"""The estimator for labels that are numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrow._data import Context, labels_of
from hotrow._estimator import Estimator
from hotrow._native import DataError
from hotrow._scikit_learn import RegressorTags


class Regressor(RegressorTags, Estimator):
    """A model of ratings, times, counts or amounts, for a table of named columns.

    `task` is "regression" unless it is given as "huber", "poisson" or "tweedie", or as a list with
    any task for each label. The other options are those of `Classifier`.
    """

    _has_classes = False

    def predict(self, X: Any, *, context: Context = None) -> NDArray[np.float64]:
        """In the label's own unit. With several labels, the columns of `hotrow predict`.

        `context` has values that hold for every row, such as a user's. They are read once.
        """
        predictions = self._predictions(X, *self._require_fitted(), context)
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, as scikit-learn expects, and with several labels its mean."""
        model, record = self._require_fitted()
        labels = labels_of(y)
        if set(labels.column_names) == set(model.label_names):
            labels = labels.select(model.label_names)
        predicted = self._predictions(X, model, record)
        if (labels.num_rows, labels.num_columns) != predicted.shape:
            raise DataError(
                f"y has the shape {labels.shape}, and the predictions have {predicted.shape}. Give "
                "a number for each, or use evaluate()."
            )
        scores = []
        for column, guesses in zip(labels.columns, predicted.T, strict=True):
            truth = np.asarray(column, dtype=np.float64)
            known = ~np.isnan(truth)
            truth, guesses = truth[known], guesses[known]
            weights = None if sample_weight is None else np.asarray(sample_weight)[known]
            spread = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
            error = np.average((truth - guesses) ** 2, weights=weights)
            scores.append(1 - error / spread if spread > 0 else float(error == 0))
        return float(np.mean(scores))
