"""What the estimators share. They follow scikit-learn's conventions, and do not need it."""

import json
import os
from collections.abc import Callable, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotrow import _native
from hotrow._calls import ending_before_exit, in_users_code
from hotrow._data import (
    LABEL,
    Context,
    Data,
    Sources,
    by_columns,
    column_of,
    labels_of,
    paths_in,
    values_of_context,
)
from hotrow._few_rows import predict_few
from hotrow._model import Model, Tables
from hotrow._options import (
    ALIASES,
    NAMES,
    SIDE_TABLES,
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
    columns_of,
    importances_of,
)
from hotrow._scikit_learn import in_its_words, not_fitted, spell_out_keywords
from hotrow._scratch import scratch_folder
from hotrow._screen import Screen, warn

WEIGHT = "sample_weight"
PARAMETERS = ("verbose", *ALIASES, *NAMES)
Self = TypeVar("Self", bound="Estimator")


def attribute_of(option: str) -> str:
    """The option `fit` must not hide the method."""
    return f"_{option}_option" if callable(getattr(Estimator, option, None)) else option


def tasks_in(given: dict[str, list[str]]) -> list[str]:
    return [task.strip() for word in given.get("task", []) for task in word.split(",")]


class Estimator:
    """A model for a table of named columns.

    The options are those of `hotrow train`, and `hotrow.options()` lists them. None leaves one at
    its default. With `verbose=False` nothing is printed. `random_state` and `n_jobs` are
    scikit-learn's names for `seed` and `threads`.
    """

    _has_classes: ClassVar[bool]
    _has_no_labels: ClassVar[bool] = False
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

    def set_params(self: Self, **options: Any) -> Self:
        require_known(options.keys() - set(PARAMETERS))
        vars(self).update({attribute_of(name): value for name, value in options.items()})
        return self

    @ending_before_exit()
    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        eval_set: Any = None,
        callback: Callable[[Metrics], object] | None = None,
    ) -> Self:
        """Trains a new model on a table or on files. Without `y`, the option `label` names it.

        `eval_set` is validation data, or a pair (X, y). `callback` gets each evaluation's metrics,
        and ends the training by returning True.
        """
        given = self._given()
        if "next_item" in tasks_in(given) and not self._has_no_labels:
            raise _native.OptionError("`task` is next_item, which has no label. Use a Recommender.")
        self._check_tasks(given)
        train = Data.of(X, "X")
        features = [] if train.table is None else train.table.column_names
        if y is not None:
            self._add_labels(train, y, given)
        if sample_weight is not None:
            column = given.setdefault("weight_column", [WEIGHT])[0]
            train.put(column, column_of(sample_weight, WEIGHT), WEIGHT)
        val = self._validation_data(eval_set, given.get("label", [LABEL]))
        sides = Sources(**{name: getattr(self, name, None) for name in SIDE_TABLES})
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
                    arguments_of(given | data | sides.options()),
                    train.streams() | val.streams() | sides.streams(),
                    None if is_kept else scratch,
                    self._has_classes,
                    screen,
                    on_evaluation,
                )
            model = Model(directory, given, Screen(False))
            if self._has_classes and not model.has_only_classes:
                raise _native.OptionError("`init_from` is a regression model. Use a Regressor.")
            if self._has_no_labels == bool(model.labels):
                raise _native.OptionError("`init_from` is a next-item model. Use a Recommender.")
            record = Record.of(model, train.values_of if self._has_classes else None)
            record.columns = [name for name in features if name not in model.label_names]
            record.summary = json.loads((directory / "summary.json").read_text())
            record.history = history
            if is_kept:
                (draft := directory / f"{FILE_NAME}.partial").write_text(record.text())
                draft.replace(directory / "model" / FILE_NAME)
            self._adopt(model, record)
        return self

    @ending_before_exit()
    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Metrics:
        """What `hotrow eval --output` writes: such as `auroc`, `logloss` or `rmse`."""
        model, record = self._require_fitted()
        data = data_to_score(X, model, record, type(self).__name__)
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
        """Each column's share of the validation score that is lost by shuffling them one by one."""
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
    def _predictions(
        self, X: Any, model: Model, record: Record, context: Context = None
    ) -> NDArray[np.float64]:
        X, context = by_columns(X), values_of_context(context)
        if (few := predict_few(X, context, model)) is not None:
            return few
        data = data_to_score(X, model, record, type(self).__name__)
        data.put_context(context)
        with Screen(self.verbose) as screen:
            return model.native.predict(data.sources(), data.streams(), screen)

    def _check_tasks(self, given: dict[str, list[str]]) -> None:
        """Raises an OptionError for a task that is not this estimator's."""

    def _given(self) -> dict[str, list[str]]:
        options = {
            name: getattr(self, attribute_of(name), None)
            for name in NAMES
            if name not in SIDE_TABLES
        }
        arguments = arguments_of(with_aliases(options, self.random_state, self.n_jobs))
        with Screen(False) as screen:
            given = _native.read_options(arguments, screen)
        require_known(given)
        return given

    def _add_labels(self, train: Data, y: Any, given: dict[str, list[str]]) -> None:
        labels = labels_of(y)
        names = [name.strip() for word in given.get("label", []) for name in word.split(",")]
        is_unnamed = not names and labels.column_names == [LABEL] != [getattr(y, "name", None)]
        if is_unnamed and train.has_other(LABEL, labels[LABEL]):
            warn(f"X's column {LABEL!r} is not y, and is left out. To use it, rename it.")
        given["label"] = names = names or labels.column_names
        train.put_labels(labels, names)
        if "positive_label" in given or "init_from" in given or not self._has_classes:
            return
        # As in scikit-learn, the greater of two classes is the positive one.
        classes = [train.values_of(name) for name in names]
        tasks = tasks_in(given) or ["binary"]
        positives = [
            values[1]
            for values, task in zip(classes, cycle(tasks))
            if len(values) == 2 and values != [0, 1] and task == "binary"
        ]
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
                "eval_set is not one set. Give a data frame, paths, or one pair (X, y)."
            )
        data = Data.of(eval_set[0], "eval_set")
        data.put_labels(labels_of(eval_set[1]), labels)
        return data

    def _adopt(self, model: Model, record: Record) -> None:
        columns = columns_of(model, record)
        is_array = columns == [f"x{i}" for i in range(len(columns))]
        shown = {
            "classes_": record.shown_classes(),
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
            raise not_fitted(
                f"This {type(self).__name__} is not fitted yet. Call fit(), or hotrow.load()."
            )
        return self._fitted

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_fitted" in state:
            model, record = state.pop("_fitted")
            state |= {
                "_model": model.files(),
                "_scoring": model.options,
                "_record": vars(record),
                "_later": model.later,
            }
        return state

    @ending_before_exit()
    def __setstate__(self, state: dict[str, Any]) -> None:
        own = {"_model", "_scoring", "_record", "_order", "_later"}
        # An earlier release had fewer options.
        vars(self).update(dict.fromkeys(map(attribute_of, PARAMETERS)))
        vars(self).update({name: value for name, value in state.items() if name not in own})
        if "_model" in state:
            model = Model.of_files(state["_model"], state["_scoring"], state.get("_later"))
            self._adopt(model, Record.in_pickle(state))

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.get_params().items() if value is not None}
        shown |= {name: ... for name in SIDE_TABLES if name in shown and not paths_in(shown[name])}
        if self.verbose is True:
            del shown["verbose"]
        arguments = ", ".join(f"{name}={value!r}" for name, value in shown.items())
        return f"{type(self).__name__}({arguments})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


spell_out_keywords(Estimator.__init__, NAMES)


def data_to_score(X: Any, model: Model, record: Record, estimator: str) -> Data:
    data = Data.of(X, "X")
    if not data.sources():
        raise _native.DataError("X is None. Give a data frame or files.")
    if data.table is None or not data.is_by_position:
        return data
    if columns := columns_of(model, record):
        if data.table.num_columns != len(columns):
            raise _native.DataError(
                f"X has {data.table.num_columns} features, but {estimator} is expecting "
                f"{len(columns)} features as input. Give them all, or a frame with their names."
            )
        data.table = data.table.rename_columns(columns)
    return data
