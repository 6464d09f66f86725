"""Times `predict_proba` on one core, and prints the median seconds of each form of call as JSON."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import hotrow
import pandas as pd
import pyarrow as pa


def seconds_of(call: Callable[[], object]) -> float:
    times = []
    for _ in range(300):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def main() -> None:
    warnings.simplefilter("ignore", hotrow.RunWarning)
    model = hotrow.load(sys.argv[1], verbose=False, threads=1, device="cpu")
    assert isinstance(model, hotrow.Classifier)
    request = json.loads(Path(sys.argv[2]).read_text())
    context, rows = request["context"], request["rows"]
    whole, items = pd.DataFrame([context | row for row in rows]), pd.DataFrame(rows)
    first = whole[:1]

    def through_arrow(frame: pd.DataFrame) -> object:
        """The way of a large frame, which every frame once took."""
        return model.predict_proba(pa.table({name: pa.array(own) for name, own in frame.items()}))

    arrays = {name: own.to_numpy() for name, own in items.items()}
    calls: dict[str, Callable[[], object]] = {
        "one row, through Arrow": partial(through_arrow, first),
        "one row, a frame": partial(model.predict_proba, first),
        "one row, a dict": partial(model.predict_proba, [context | rows[0]]),
        "candidates, through Arrow": partial(through_arrow, whole),
        "candidates, a frame of all columns": partial(model.predict_proba, whole),
        "candidates, a frame and a context": partial(model.predict_proba, items, context=context),
        "candidates, arrays and a context": partial(model.predict_proba, arrays, context=context),
    }
    print(json.dumps({name: seconds_of(call) for name, call in calls.items()}))


if __name__ == "__main__":
    main()
