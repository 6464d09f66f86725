"""Fits CatBoost or LightGBM with its defaults, and prints its figures on the test rows."""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import pandas as pd

from quality.table import Table


def read(table: Table, peer: str) -> tuple[dict[str, Any], list[str]]:
    """Each split as (features, labels), and the columns that hold categories."""
    frames = {name: pd.read_parquet(path) for name, path in table.splits().items()}
    labels = {name: frame.pop(table.label) for name, frame in frames.items()}
    words = frames["train"].select_dtypes(exclude=["number", "bool"]).columns
    categories = sorted({*words, *table.ids})
    for frame in frames.values():
        frame[categories] = frame[categories].astype(object).fillna("").astype(str)
    if peer == "lightgbm":
        types = {name: pd.CategoricalDtype(frames["train"][name].unique()) for name in categories}
        for frame in frames.values():
            for name, kind in types.items():
                frame[name] = frame[name].where(frame[name].isin(kind.categories)).astype(kind)
    return {name: (frames[name], labels[name]) for name in frames}, categories


def make(table: Table, peer: str, seed: int, threads: int) -> Any:
    is_regression = table.task == "regression"
    if peer == "catboost":
        import catboost

        kind = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
        quiet = {"verbose": False, "allow_writing_files": False}
        return kind(random_seed=seed, thread_count=threads, **quiet, **(table.catboost or {}))
    import lightgbm

    kind = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
    stopping: dict[str, Any] = {"early_stopping_round": 10} if "val" in table.splits() else {}
    return kind(random_state=seed, n_jobs=threads, verbose=-1, **stopping)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["catboost", "lightgbm"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("threads", type=int)
    args = parser.parse_args()
    table = Table.open(args.folder)
    splits, categories = read(table, args.peer)
    model = make(table, args.peer, args.seed, args.threads)
    more: dict[str, Any] = {"eval_set": [splits["val"]]} if "val" in splits else {}
    if args.peer == "catboost":
        more["cat_features"] = categories
    start = time.process_time()
    model.fit(*splits["train"], **more)
    seconds = time.process_time() - start
    test = splits["test"][0]
    predicted = model.predict(test) if table.task == "regression" else model.predict_proba(test)
    metric, mean = table.judge(predicted[:, 1] if table.task == "binary" else predicted)
    print(json.dumps({"metric": metric, "mean_ratio": mean, "cpu_seconds": seconds}))


if __name__ == "__main__":
    main()
