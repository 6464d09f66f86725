"""Opens a saved model as the estimator that suits it."""

import os
from pathlib import Path
from typing import Any

from hotrow import _native
from hotrow._calls import ending_before_exit
from hotrow._classifier import Classifier
from hotrow._data import Sources
from hotrow._estimator import Estimator
from hotrow._model import Model
from hotrow._options import FOR_SCORING, Value
from hotrow._recommender import Recommender
from hotrow._record import Record, RunResults
from hotrow._regressor import Regressor
from hotrow._screen import Screen


@ending_before_exit()
def load(
    path: str | os.PathLike[str],
    *,
    verbose: bool = True,
    map_rows: bool = False,
    split: str | None = None,
    events: Any = None,
    user_data: Any = None,
    item_data: Any = None,
    **options: Value,
) -> Classifier | Any:  # So that a caller who saved a Classifier need not check.
    """Opens what `save` or the command wrote. `options`, such as `device`, are for scoring.

    It is a Classifier if all labels are classes, a Recommender with no label, or else a Regressor.
    With `map_rows` the tables stay in their files, so that a model of any size opens at once.
    `split` says which rows of a directory of prepared Criteo data it scores.
    `events`, `user_data` and `item_data` are tables or files that add to the saved ones.
    """
    if unused := sorted(options.keys() - FOR_SCORING - {"n_jobs"}):
        raise _native.OptionError(
            f"load() has no use for {unused}. It takes {sorted(FOR_SCORING)}."
        )
    estimator: Estimator = Classifier(verbose=verbose).set_params(**options)
    results = RunResults(Path(path))
    given = estimator._given() | ({"map_rows": ["true"]} if map_rows else {})
    if split is not None:
        given["split"] = [split]
    with Screen(False) as screen:
        model = Model(
            Path(path),
            given,
            screen,
            Sources(events=events, user_data=user_data, item_data=item_data),
        )
    record = Record.saved_with(model, Path(path))
    if record is None:
        record = Record.of(
            model, (lambda _: []) if model.labels and model.has_only_classes else None
        )
        results.add_to(record, model)
    if not record.classes:
        estimator = (Regressor if model.labels else Recommender)(verbose=verbose).set_params(
            **options
        )
    estimator._adopt(model, record)
    return estimator
