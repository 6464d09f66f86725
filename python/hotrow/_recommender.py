"""The estimator of each user's next item."""

import importlib.util
import os
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hotrow._calls import ending_before_exit
from hotrow._data import Sources, column_of, is_polars, is_table
from hotrow._estimator import Estimator, tasks_in
from hotrow._native import OptionError
from hotrow._options import Value, arguments_of
from hotrow._scratch import scratch_folder
from hotrow._screen import Screen


@dataclass
class Results:
    capsule: Any

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.capsule


def like(given: Any, results: Results) -> Any:
    """A frame of the given one's library, or else of pandas if that is installed."""
    table = pa.table(results)
    if is_polars(given, "DataFrame"):
        return importlib.import_module("polars").from_arrow(table)
    if isinstance(given, pa.Table) or importlib.util.find_spec("pandas") is None:
        return table
    return table.to_pandas()


class Recommender(Estimator):
    """A model of what each user does next, for a log of events with no label.

    It needs `user_column`, `item_column` and `time_column`. `user_data` and `item_data` may be
    tables or files. The other options are those of `hotrow train --task next_item`.
    """

    _has_classes = False
    _has_no_labels = True

    @ending_before_exit()
    def recommend(
        self,
        events: Any = None,
        top: int = 10,
        *,
        users: Any = None,
        exclude_seen: bool | None = None,
        allowed_items: Any = None,
        ranker: Estimator | str | os.PathLike[str] | None = None,
        candidates: int | None = None,
    ) -> Any:
        """A frame of each user's best items, with their `rank`, `score` and `source`.

        `events` are the users' whole histories. Without them, `users` or else all users get their
        saved ones. A `ranker` orders each user's best `candidates`.
        """
        if events is not None and users is not None:
            raise OptionError("`events` names its own users. Give either it or `users`.")
        data = self._table_of(users, "user") if events is None else events
        with scratch_folder() as scratch:
            if isinstance(ranker, Estimator):
                ranker.save(scratch / "ranker")
                ranker = scratch / "ranker"
            return self._search(
                data,
                allowed_items,
                top=top,
                exclude_seen=exclude_seen,
                ranker=ranker,
                candidates=candidates,
            )

    @ending_before_exit()
    def similar_items(self, items: Any = None, top: int = 10, *, allowed_items: Any = None) -> Any:
        """A frame of the items that are most like each of `items`, or like every item."""
        return self._search(
            self._table_of(items, "item"), allowed_items, top=top, similar_items=True
        )

    def _search(self, data: Any, allowed_items: Any, **options: Value) -> Any:
        sources = Sources(data=data, allowed_items=self._table_of(allowed_items, "item"))
        arguments = arguments_of({**options, **sources.options()})
        with Screen(self.verbose) as screen:
            capsule = self._require_fitted()[0].native.recommend(
                arguments, sources.streams(), screen
            )
        return like(data, Results(capsule))

    def _table_of(self, ids: Any, key: str) -> Any:
        """Ids may come as a table, as one id or many, or as a `pathlib.Path`. A string is an id."""
        if ids is None or is_table(ids) or isinstance(ids, os.PathLike):
            return ids
        is_one = isinstance(ids, str) or not hasattr(ids, "__iter__")
        name = self._require_fitted()[0].manifest["columns"][key]["name"]
        return {name: column_of([ids] if is_one else list(ids), key)}

    def _check_tasks(self, given: dict[str, list[str]]) -> None:
        if tasks_in(given) not in ([], ["next_item"]):
            raise OptionError(
                "A Recommender's `task` is next_item. For a label, use a Classifier or a Regressor."
            )
        given["task"] = ["next_item"]
