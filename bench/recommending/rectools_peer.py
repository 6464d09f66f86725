"""Trains RecTools' SASRec or HSTU, and prints a line of JSON after each epoch.

Its seconds leave out starting, preparing the data and all evaluation. It stops at the target, or
when its time is up.
"""

import argparse
import json
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytorch_lightning as lightning
import torch
from rectools.dataset import Dataset
from rectools.models import HSTUModel, SASRecModel

# The published settings for these data sets (arXiv 2508.06450).
SETTINGS = {
    "n_blocks": 1,
    "n_heads": 1,
    "n_factors": 64,
    "session_max_len": 50,
    "dropout_rate": 0.2,
    "loss": "sampled_softmax",
    "n_negatives": 256,
    "lr": 0.001,
}


class Stopwatch(lightning.Callback):  # type: ignore[misc]
    seconds = 0.0

    def on_train_epoch_start(self, *_: Any) -> None:
        Stopwatch.seconds -= time.perf_counter()

    def on_train_epoch_end(self, *_: Any) -> None:
        Stopwatch.seconds += time.perf_counter()


def make_trainer() -> Any:
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return lightning.Trainer(accelerator="cpu", callbacks=[Stopwatch()], **quiet)


def dataset_of(events: Any) -> Any:
    times = pd.to_datetime(events.position, unit="D")
    return Dataset.construct(events[["user_id", "item_id"]].assign(weight=1.0, datetime=times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", choices=["sasrec", "hstu"], required=True)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--target", type=float, required=True, help="the validation NDCG@10")
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    lightning.seed_everything(0, verbose=False)
    log = pd.read_parquet(args.log)
    train, val = dataset_of(log[log.split == "train"]), log[log.split == "valid"]
    if args.encoder == "sasrec":
        model = SASRecModel(**SETTINGS, get_trainer_func=make_trainer)
    else:
        model = HSTUModel(**SETTINGS, relative_time_attention=False, get_trainer_func=make_trainer)
    ndcg = 0.0
    while ndcg < args.target and Stopwatch.seconds < args.seconds:
        model.fit_partial(train, 1, 1)
        top = model.recommend(val.user_id.to_numpy(), train, 10, filter_viewed=True)
        hits = top.merge(val, on=["user_id", "item_id"])
        ndcg = float((1 / np.log2(hits["rank"] + 1)).sum() / len(val))
        print(
            json.dumps(
                {"seconds": Stopwatch.seconds, "ndcg": ndcg, "version": version("rectools")}
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
