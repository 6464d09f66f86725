"""The estimator. It follows scikit-learn's conventions, and does not need scikit-learn."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._calls import ending_before_exit, in_users_code
from hotrow._classes import is_class
from hotrow._data import LABEL, Data, column_of, labels_of, paths_in
from hotrow._model import Model, Tables
from hotrow._options import (
    ALIASES,
    FOR_SCORING,
    NAMES,
    Value,
    arguments_of,
    require_known,
    with_aliases,
    words_of,
)
from hotrow._record import (
    FILE_NAME,
    Metrics,
    Record,
    RunResults,
    columns_of,
    importances_of,
)
from hotrow._scikit_learn import ClassifierTags, in_its_words, not_fitted, spell_out_keywords
from hotrow._scikit_learn import NotFittedError as NotFittedError
from hotrow._scratch import scratch_folder
from hotrow._screen import RunWarning as RunWarning
from hotrow._screen import Screen, warn

WEIGHT = "sample_weight"
PARAMETERS = ("verbose", *ALIASES, *NAMES)


def attribute_of(option: str) -> str:
    """The option `fit` must not hide the method."""
    return f"_{option}_option" if callable(getattr(Classifier, option, None)) else option


class Classifier(ClassifierTags):
    """A click model for a table of named columns.

    The options are those of `hotrow train`, and `hotrow.options()` lists them. None leaves one at
    its default. With `verbose=False` nothing is printed. `random_state` and `n_jobs` are
    scikit-learn's names for `seed` and `threads`.
    """

    classes_: NDArray[Any]
    summary_: dict[str, Any]
    history_: list[Metrics]
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    # As one attribute, so that a thread that scores during a fit has one model or the other.
    _fitted: tuple[Model, Record]

    def __init__(
        self,
        *,
        verbose: bool = True,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        **options: Value,
    ) -> None:
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.set_params(**{**dict.fromkeys(NAMES), **options})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, attribute_of(name), None) for name in PARAMETERS}

    def set_params(self, **options: Any) -> "Classifier":
        require_known(options.keys() - set(PARAMETERS))
        vars(self).update({attribute_of(name): value for name, value in options.items()})
        return self

    @ending_before_exit()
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
            with in_users_code():
                return callback is not None and bool(callback(dict(history[-1])))

        is_kept = "output_dir" in given
        place = given["cache_dir"][0] if "cache_dir" in given else None
        with Screen(self.verbose) as screen, scratch_folder(place) as scratch:
            directory = Path(given["output_dir"][0]) if is_kept else scratch
            data = {"train_data": train.sources(), "val_data": val.sources()}
            with in_its_words(train, given.get("label", [])):
                _native.fit(
                    arguments_of(given | data),
                    train.streams() | val.streams(),
                    None if is_kept else scratch,
                    screen,
                    on_evaluation,
                )
            model = Model(directory, given, Screen(False))
            record = Record.of(model, train.values_of(model.label_names[0]))
            record.columns = [name for name in features if name not in model.label_names]
            record.summary = json.loads((directory / "summary.json").read_text())
            record.history = history
            if is_kept:
                (draft := directory / f"{FILE_NAME}.partial").write_text(record.text())
                draft.replace(directory / "model" / FILE_NAME)
            self._adopt(model, record)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`. With several labels, each one's positive class."""
        model, record = self._require_fitted()
        scores = self._positive_scores(X, model, record)
        if scores.shape[1] > 1:
            return scores
        return np.hstack([1 - scores, scores] if record.positive else [scores, 1 - scores])

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The log-odds of `classes_[1]`. With several labels, of each one's positive class."""
        # Given only predict_proba(), scikit-learn's roc_auc takes two labels for two classes.
        model, record = self._require_fitted()
        scores = self._positive_scores(X, model, record)
        scores = scores.clip(np.finfo(float).tiny, np.nextafter(1, 0))
        logits: NDArray[np.float64] = np.log(scores / (1 - scores))
        if logits.shape[1] > 1:
            return logits
        return logits[:, 0] if record.positive else -logits[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class. With several labels, 0 or 1 for each."""
        model, record = self._require_fitted()
        positive = self._are_positive(X, model, record)
        if positive.shape[1] > 1:
            return positive.astype(np.int64)
        places = np.where(positive[:, 0], record.positive, 1 - record.positive)
        return np.asarray(np.array(record.classes)[places])

    @ending_before_exit()
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, as scikit-learn expects. `evaluate` has what suits clicks better."""
        model, record = self._require_fitted()
        positive = self._are_positive(X, model, record)
        truth = Data.of({"row": np.arange(len(positive))}, "X")
        truth.put_labels(labels_of(y), model.label_names)
        assert truth.table is not None
        is_right = [
            is_class(truth.table[name].to_pylist(), words, column)
            for (name, *words), column in zip(model.labels, positive.T, strict=True)
        ]
        return float(np.average(np.all(is_right, axis=0), weights=sample_weight))

    @ending_before_exit()
    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Metrics:
        """What `hotrow eval --output` writes: `auroc`, `logloss`, `calibration` and more."""
        model, record = self._require_fitted()
        data = data_to_score(X, model, record)
        if y is not None:
            data.put_labels(labels_of(y), model.label_names)
        if sample_weight is not None:
            data.put(WEIGHT, column_of(sample_weight, WEIGHT), WEIGHT)
        weight = "" if sample_weight is None else WEIGHT
        with Screen(self.verbose) as screen:
            return dict(
                json.loads(model.native.evaluate(data.sources(), data.streams(), weight, screen))
            )

    @ending_before_exit()
    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes a directory that `load` and the command's `--model` and `--init_from` take."""
        model, record = self._require_fitted()
        model.native.save(path, overwrite, record.text(), Screen(False))

    @ending_before_exit()
    def export(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        onnx_inputs: Literal["columns", "rows"] = "columns",
        external_data: bool = False,
    ) -> None:
        """Writes NAME.onnx, or NAME.safetensors for TorchRec, as `hotrow export` does."""
        if onnx_inputs not in ("columns", "rows"):
            raise _native.OptionError(f'`onnx_inputs` is {onnx_inputs!r}. Use "columns" or "rows".')
        takes_rows = onnx_inputs == "rows"
        place = next(iter(words_of(self.get_params()["cache_dir"])), None)
        with Screen(self.verbose) as screen, scratch_folder(place) as scratch:
            self.save(scratch / "model")
            _native.export(scratch / "model", path, takes_rows, external_data, overwrite, screen)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the validation AUC that is lost by shuffling them one by one."""
        model, record = self._require_fitted()
        return importances_of(record, model)

    @property
    def tables_(self) -> Mapping[str, NDArray[np.float32]]:
        """Each feature's table, as [rows, embedding_dim]."""
        return Tables(self._require_fitted()[0].native)

    def vocabulary(self, feature: str) -> dict[int | str, int]:
        """Each value's row in `tables_[feature]`. Row 0 is for a missing one, and 1 for others."""
        native = self._require_fitted()[0].native
        features = native.features()
        if feature not in features:
            raise KeyError(f"{feature!r} is not among the model's features, {features}")
        return native.vocabulary(features.index(feature))

    @ending_before_exit()
    def _positive_scores(self, X: Any, model: Model, record: Record) -> NDArray[np.float64]:
        data = data_to_score(X, model, record)
        with Screen(self.verbose) as screen:
            return model.native.predict(data.sources(), data.streams(), screen)

    def _are_positive(self, X: Any, model: Model, record: Record) -> NDArray[np.bool_]:
        scores = self._positive_scores(X, model, record)
        if np.isnan(scores).any():
            raise _native.DataError("Rows that were skipped have no class. Use predict_proba().")
        return scores > 0.5

    def _given(self) -> dict[str, list[str]]:
        options = {name: getattr(self, attribute_of(name), None) for name in NAMES}
        arguments = arguments_of(with_aliases(options, self.random_state, self.n_jobs))
        with Screen(False) as screen:
            given = _native.read_options(arguments, screen)
        require_known(given)
        return given

    @staticmethod
    def _add_labels(train: Data, y: Any, given: dict[str, list[str]]) -> None:
        labels = labels_of(y)
        names = [name.strip() for word in given.get("label", []) for name in word.split(",")]
        is_unnamed = not names and labels.column_names == [LABEL] != [getattr(y, "name", None)]
        if is_unnamed and train.has_other(LABEL, labels[LABEL]):
            warn(f"X's column {LABEL!r} is not y, and is left out. To use it, rename it.")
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

    def _adopt(self, model: Model, record: Record) -> None:
        columns = columns_of(model, record)
        is_array = columns == [f"x{i}" for i in range(len(columns))]
        shown = {
            "classes_": np.array(record.classes),
            "summary_": record.summary,
            "history_": record.history,
            "n_features_in_": len(columns) or None,
            "feature_names_in_": None if is_array else np.array(columns, dtype=object),
        }
        self._fitted = model, record
        for name, value in shown.items():
            if value is None:
                vars(self).pop(name, None)
            else:
                setattr(self, name, value)

    def _require_fitted(self) -> tuple[Model, Record]:
        if not self.__sklearn_is_fitted__():
            raise not_fitted("This Classifier is not fitted yet. Call fit(), or hotrow.load().")
        return self._fitted

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_fitted" in state:
            model, record = state.pop("_fitted")
            state |= {"_model": model.files(), "_scoring": model.options, "_record": vars(record)}
        return state

    @ending_before_exit()
    def __setstate__(self, state: dict[str, Any]) -> None:
        own = {"_model", "_scoring", "_record", "_order"}
        # An earlier release had fewer options.
        vars(self).update(dict.fromkeys(map(attribute_of, PARAMETERS)))
        vars(self).update({name: value for name, value in state.items() if name not in own})
        if "_model" in state:
            model = Model.of_files(state["_model"], state["_scoring"])
            self._adopt(model, Record.in_pickle(state))

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.get_params().items() if value is not None}
        if self.verbose is True:
            del shown["verbose"]
        return f"Classifier({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


spell_out_keywords(Classifier.__init__, NAMES)


def data_to_score(X: Any, model: Model, record: Record) -> Data:
    data = Data.of(X, "X")
    if not data.sources():
        raise _native.DataError("X is None. Give a table or files.")
    if data.table is None or not data.is_by_position:
        return data
    if columns := columns_of(model, record):
        if data.table.num_columns != len(columns):
            raise _native.DataError(
                f"X has {data.table.num_columns} features, but Classifier is expecting "
                f"{len(columns)} features as input. Give them all, or a frame with their names."
            )
        data.table = data.table.rename_columns(columns)
    return data


@ending_before_exit()
def load(
    path: str | os.PathLike[str],
    *,
    verbose: bool = True,
    map_rows: bool = False,
    split: str | None = None,
    **options: Value,
) -> Classifier:
    """Opens what `save` or the command wrote. `options`, such as `device`, are for scoring.

    With `map_rows` the tables stay in their files, so that a model of any size opens at once.
    `split` says which rows of a directory of prepared Criteo data it scores.
    """
    if unused := sorted(options.keys() - FOR_SCORING - {"n_jobs"}):
        raise _native.OptionError(
            f"load() has no use for {unused}. It takes {sorted(FOR_SCORING)}."
        )
    classifier = Classifier(verbose=verbose).set_params(**options)
    results = RunResults(Path(path))
    given = classifier._given() | ({"map_rows": ["true"]} if map_rows else {})
    if split is not None:
        given["split"] = [split]
    with Screen(False) as screen:
        model = Model(Path(path), given, screen)
    record = Record.saved_with(model, Path(path))
    if record is None:
        record = Record.of(model, [])
        results.add_to(record, model)
    classifier._adopt(model, record)
    return classifier
