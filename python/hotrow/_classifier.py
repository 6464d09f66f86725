"""The estimator. It follows scikit-learn's conventions, and does not need scikit-learn."""

import json
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._classes import classes_of, is_class
from hotrow._data import LABEL, Data, column_of, labels_of, paths_in
from hotrow._options import FOR_SCORING, NAMES, Value, arguments_of, require_known, words_of
from hotrow._screen import Screen

WEIGHT = "sample_weight"
Metrics = dict[str, Any]


class NotFittedError(ValueError, AttributeError):
    """The classifier has no model yet."""


class RunWarning(UserWarning):
    """A run is probably going wrong."""


class Tables(Mapping[str, NDArray[np.float32]]):
    """Each feature's rows. A table is copied out of the model when it is asked for."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model
        self._numbers = {name: number for number, name in enumerate(model.features())}

    def __getitem__(self, feature: str) -> NDArray[np.float32]:
        return self._model.table(self._numbers[feature])

    def __contains__(self, feature: object) -> bool:
        return feature in self._numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)


def attribute_of(option: str) -> str:
    """The option `fit` must not hide the method."""
    return f"_{option}_option" if callable(getattr(Classifier, option, None)) else option


class Classifier:
    """A click model for a table of named columns.

    The options are those of `hotrow train`, and `hotrow.options()` lists them. None leaves one at
    its default. With `verbose=False` nothing is printed.
    """

    classes_: NDArray[Any]
    summary_: dict[str, Any]
    history_: list[Metrics]

    def __init__(self, *, verbose: bool = True, **options: Value) -> None:
        self.verbose = verbose
        self.set_params(**{**dict.fromkeys(NAMES), **options})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, attribute_of(name), None) for name in ("verbose", *NAMES)}

    def set_params(self, **options: Value) -> "Classifier":
        require_known(options.keys() - {"verbose"})
        vars(self).update({attribute_of(name): value for name, value in options.items()})
        return self

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        eval_set: Any = None,
        callback: Callable[[Metrics], object] | None = None,
    ) -> "Classifier":
        """Trains a new model on a table or on files. Without `y`, the option `label` names it.

        `eval_set` is validation data, or a pair (X, y). `callback` gets each evaluation's metrics,
        and ends the training by returning True.
        """
        given = self._given()
        train = Data.of(X, "X")
        features = [] if train.table is None else train.table.column_names
        if y is not None:
            self._add_labels(train, y, given)
        if sample_weight is not None:
            column = given.setdefault("weight_column", [WEIGHT])[0]
            train.put(column, column_of(sample_weight, WEIGHT), WEIGHT)
        val = self._validation_data(eval_set, given.get("label", [LABEL]))
        history: list[Metrics] = []

        def on_evaluation(record: str) -> bool:
            history.append(json.loads(record))
            return callback is not None and bool(callback(dict(history[-1])))

        cache_dir = Path(given.get("cache_dir", [tempfile.gettempdir()])[0])
        cache_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="hotrow-", dir=cache_dir) as scratch:
            directory = Path(given.get("output_dir", [scratch])[0])
            _native.fit(
                arguments_of({**given, "train_data": train.sources(), "val_data": val.sources()}),
                train.streams() | val.streams(),
                None if "output_dir" in given else scratch,
                Screen(self.verbose),
                on_evaluation,
            )
            self._open(directory, given, train)
            self.summary_ = json.loads((directory / "summary.json").read_text())
        self.history_ = history
        labels = {name for name, *_ in self._model.labels()}
        self._note_features([name for name in features if name not in labels])
        for text in self.summary_["warnings"]:
            warnings.warn(text, RunWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`. With several labels, each one's positive class."""
        scores = self._positive_scores(X)
        return np.hstack([1 - scores, scores])[:, self._order] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class. With several labels, 0 or 1 for each."""
        positive = self._are_positive(X).astype(np.int64)
        if positive.shape[1] > 1:
            return positive
        return np.asarray(self.classes_[self._order][positive[:, 0]])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, as scikit-learn expects. `evaluate` has what suits clicks better."""
        positive = self._are_positive(X)
        labels = self._model.labels()
        truth = Data.of({"row": np.arange(len(positive))}, "X")
        truth.put_labels(labels_of(y), [name for name, *_ in labels])
        assert truth.table is not None
        is_right = [
            is_class(truth.table[name].to_pylist(), words, column)
            for (name, *words), column in zip(labels, positive.T, strict=True)
        ]
        return float(np.average(np.all(is_right, axis=0), weights=sample_weight))

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Metrics:
        """What `hotrow eval --output` writes: `auroc`, `logloss`, `calibration` and more."""
        data = self._data_to_score(X)
        if y is not None:
            data.put_labels(labels_of(y), [name for name, *_ in self._model.labels()])
        if sample_weight is not None:
            data.put(WEIGHT, column_of(sample_weight, WEIGHT), WEIGHT)
        weight = "" if sample_weight is None else WEIGHT
        text = self._model.evaluate(data.sources(), data.streams(), weight, Screen(self.verbose))
        return dict(json.loads(text))

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes a directory that `load` and the command's `--model` and `--init_from` take."""
        self._fitted().save(path, overwrite)

    @property
    def tables_(self) -> Mapping[str, NDArray[np.float32]]:
        """Each feature's table, as [rows, embedding_dim]."""
        return Tables(self._fitted())

    def vocabulary(self, feature: str) -> dict[int | str, int]:
        """Each value's row in `tables_[feature]`. Row 0 is for a missing one, and 1 for others."""
        features = self._fitted().features()
        if feature not in features:
            raise KeyError(f"{feature!r} is not among the model's features, {features}")
        return self._model.vocabulary(features.index(feature))

    def _positive_scores(self, X: Any) -> NDArray[np.float64]:
        data = self._data_to_score(X)
        return self._model.predict(data.sources(), data.streams(), Screen(self.verbose))

    def _are_positive(self, X: Any) -> NDArray[np.bool_]:
        scores = self._positive_scores(X)
        if np.isnan(scores).any():
            raise _native.DataError("Rows that were skipped have no class. Use predict_proba().")
        return scores > 0.5

    def _given(self) -> dict[str, list[str]]:
        arguments = arguments_of({name: getattr(self, attribute_of(name), None) for name in NAMES})
        given = _native.read_options(arguments, Screen(False))
        require_known(given)
        return given

    @staticmethod
    def _add_labels(train: Data, y: Any, given: dict[str, list[str]]) -> None:
        labels = labels_of(y)
        names = [name.strip() for word in given.get("label", []) for name in word.split(",")]
        is_unnamed = not names and labels.column_names == [LABEL] != [getattr(y, "name", None)]
        if is_unnamed and train.has_other(LABEL, labels[LABEL]):
            warnings.warn(
                f"X's column {LABEL!r} is not y, and is left out. To use it, rename it.",
                RunWarning,
                stacklevel=3,
            )
        given["label"] = names = names or labels.column_names
        train.put_labels(labels, names)
        if "positive_label" in given or "init_from" in given:
            return
        # As in scikit-learn, the greater of two classes is the positive one.
        classes = [train.values_of(name) for name in names]
        positives = [values[1] for values in classes if len(values) == 2 and values != [0, 1]]
        given["positive_label"] = words_of(positives)

    @staticmethod
    def _validation_data(eval_set: Any, labels: list[str]) -> Data:
        if isinstance(eval_set, list) and len(eval_set) == 1:
            eval_set = eval_set[0]
        if not isinstance(eval_set, tuple | list) or (
            isinstance(eval_set, list) and paths_in(eval_set)
        ):
            return Data.of(eval_set, "eval_set")
        if len(eval_set) != 2 or isinstance(eval_set[0], tuple):
            raise _native.DataError(
                "eval_set is not one set. Give a table, paths, or one pair (X, y)."
            )
        data = Data.of(eval_set[0], "eval_set")
        data.put_labels(labels_of(eval_set[1]), labels)
        return data

    def _open(self, path: Path, given: Mapping[str, list[str]], train: Data | None = None) -> None:
        self._scoring = {name: words for name, words in given.items() if name in FOR_SCORING}
        self._model = _native.load(arguments_of({**self._scoring, "model": path}), Screen(False))
        (name, *words), *others = self._model.labels()
        values = train.values_of(name) if train else []
        classes = np.arange(1 + len(others)) if others else classes_of(words, values)
        # scikit-learn's scorers take the classes to be sorted.
        self._order = np.argsort(classes)
        self.classes_ = classes[self._order]

    def _note_features(self, names: list[str]) -> None:
        for stale in ("n_features_in_", "feature_names_in_"):
            vars(self).pop(stale, None)
        if names:
            self.n_features_in_ = len(names)
        if names != [f"x{i}" for i in range(len(names))]:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _fitted(self) -> _native.Model:
        if not self.__sklearn_is_fitted__():
            kind: type = NotFittedError
            if theirs := sys.modules.get("sklearn.exceptions"):
                kind = type(kind.__name__, (kind, theirs.NotFittedError), {})
            raise kind("This Classifier is not fitted yet. Call fit(), or hotrow.load().")
        return self._model

    def _data_to_score(self, X: Any) -> Data:
        self._fitted()
        data = Data.of(X, "X")
        if not data.sources():
            raise _native.DataError("X is None. Give a table or files.")
        width = getattr(self, "n_features_in_", None)
        is_by_position = isinstance(X, np.ndarray) and width is not None
        if is_by_position and X.shape[1] != width:
            raise _native.DataError(
                f"X has {X.shape[1]} features, but Classifier is expecting {width} features "
                "as input."
            )
        if is_by_position and data.table is not None and hasattr(self, "feature_names_in_"):
            data.table = data.table.rename_columns(self.feature_names_in_.tolist())
        return data

    def __getstate__(self) -> dict[str, Any]:
        files = {"_model": self._model.files()} if self.__sklearn_is_fitted__() else {}
        return {**vars(self), **files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_model" in state:
            with tempfile.TemporaryDirectory(prefix="hotrow-") as scratch:
                for name, contents in state["_model"].items():
                    (Path(scratch) / name).write_bytes(contents)
                self._open(Path(scratch), state["_scoring"])
        vars(self).update({name: value for name, value in state.items() if name != "_model"})

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.get_params().items() if value is not None}
        if self.verbose is True:
            del shown["verbose"]
        return f"Classifier({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=False),
            classifier_tags=ClassifierTags(multi_class=False, multi_label=True),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )


def load(path: str | os.PathLike[str], *, verbose: bool = True, **options: Value) -> Classifier:
    """Opens what `save` or the command wrote. `options`, such as `device`, are for scoring."""
    if unused := sorted(options.keys() - FOR_SCORING):
        raise _native.OptionError(
            f"load() has no use for {unused}. It takes {sorted(FOR_SCORING)}."
        )
    classifier = Classifier(verbose=verbose, **options)
    classifier._open(Path(path), classifier._given())
    return classifier
