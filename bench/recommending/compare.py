"""Measures next-item models and histories. Each function yields the lines of its report."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median
from typing import Any

import pandas as pd
from harness.process import run
from harness.report import verdict
from harness.trainers import Hotrow, flags, peer_environment

from recommending.logs import NEXT_ITEM, write_log
from recommending.shapes import SHAPES

# HR@10 and NDCG@10 of SASRec with a sampled softmax (arXiv 2508.06450).
PUBLISHED = {"beauty": (0.092, 0.053), "sports": (0.057, 0.031)}
SEARCH_ITEMS, SEARCH_QUERIES = 1_000_000, 20_000
RANKER_FEATURES = "user_id,video_id,author_id,tab,duration_ms,tag,hist_long_view"


@dataclass(frozen=True)
class Recommending:
    hotrow: Hotrow
    scratch: Path
    repeats: int
    peer_python: Path  # RecTools needs an older NumPy than the other peers do.

    def timed(self, command: str, *words: object, **options: object) -> float:
        """The seconds of the whole command."""
        common = flags(device="cpu", threads=self.hotrow.threads, overwrite="true")
        start = time.perf_counter()
        run([self.hotrow.binary, command, *words, *flags(**options), *common])
        return time.perf_counter() - start

    def train(self, *words: object, **options: object) -> dict[str, Any]:
        seconds = self.timed("train", *words, **options, output_dir=self.hotrow.output_dir)
        return self.hotrow.summary() | {"seconds": seconds}

    def peer(self, module: str, **options: object) -> list[dict[str, Any]]:
        command = [
            self.peer_python,
            "-m",
            f"recommending.{module}",
            *flags(**options, threads=self.hotrow.threads),
        ]
        return [json.loads(line) for line in run(command, peer_environment()).stdout.splitlines()]

    def split(self, log: Path) -> dict[str, Path]:
        """The validation events are the last of the training file, so hotrow holds those out."""
        events = pd.read_parquet(log)
        is_test = events.pop("split") == "test"
        files = {name: self.scratch / f"{name}.parquet" for name in ("train_data", "test_data")}
        events[~is_test].to_parquet(files["train_data"])
        events[is_test].to_parquet(files["test_data"])
        return files

    def quality(self, log: Path) -> Iterator[str]:
        files = self.split(log)
        runs = [self.train(*NEXT_ITEM, **files, seed=seed) for seed in range(self.repeats)]
        hr, ndcg, popular, seconds = (
            mean(one[name] for one in runs)
            for name in ("test_hr@10", "test_ndcg@10", "test_popular_hr@10", "seconds")
        )
        yield (
            f"{log.stem}: HR@10 {hr:.4f} (most popular: {popular:.4f}), NDCG@10 {ndcg:.4f}, "
            f"in {seconds:.0f} s"
        )
        if wanted := PUBLISHED.get(log.stem):
            yield f"  HR@10 target of {wanted[0]}: {verdict(hr >= wanted[0])}"
            yield f"  NDCG@10 target of {wanted[1]}: {verdict(ndcg >= wanted[1])}"

    def rectools(self, log: Path, peer_seconds: float) -> Iterator[str]:
        """The peer trains for a while, and hotrow then trains to the peer's best quality."""
        data = self.split(log)["train_data"]
        whole = self.train(*NEXT_ITEM, train_data=data)
        records = map(
            json.loads, (self.hotrow.output_dir / "metrics.jsonl").read_text().splitlines()
        )
        curve = [record["ndcg@10"] for record in records if record["split"] == "val"]
        yield f"{log.stem}, validation NDCG@10: hotrow {max(curve):.4f} in {whole['seconds']:.0f} s"
        for encoder in ("sasrec", "hstu"):
            lines = self.peer(
                "rectools_peer", encoder=encoder, log=log, target=max(curve), seconds=peer_seconds
            )
            peer = max(lines, key=lambda epoch: epoch["ndcg"])
            epochs = next((n for n, ndcg in enumerate(curve, 1) if ndcg >= peer["ndcg"]), None)
            yield (
                f"  RecTools {peer['version']} {encoder}: {peer['ndcg']:.4f} in "
                f"{peer['seconds']:.0f} s, of {len(lines)} epochs"
            )
            if epochs is None:
                yield "    hotrow does not reach that. Target of 10 times: MISSED"
                continue
            ratio = (
                peer["seconds"] / self.train(*NEXT_ITEM, train_data=data, epochs=epochs)["seconds"]
            )
            yield f"    hotrow is {ratio:.0f} times as fast. Target of 10: {verdict(ratio >= 10)}"

    def product_share(self, precision: str) -> Iterator[str]:
        # These are the default width and batch for such a log.
        shape = replace(SHAPES["research"], width=128, batch=22, steps=270)
        log = self.scratch / "long.csv"
        shape.write_log(log)
        rates, shares = [], []
        for _ in range(self.repeats):
            ceiling = self.hotrow.ceiling(precision)["gflops"]
            rates.append(shape.train(self.hotrow, log, precision)["steady_samples_per_second"])
            shares.append(rates[-1] * shape.flops() / 1e9 / ceiling)
        yield (
            f"HSTU at length {shape.length} in {precision}: {median(rates) * shape.length:,.0f} "
            f"events/s, {median(shares):.0%} of the best matmul rate. "
            f"Target of 50%: {verdict(median(shares) >= 0.5)}"
        )

    def million_events(self) -> Iterator[str]:
        """With about the shape of MovieLens-1M."""
        write_log(self.scratch / "million.csv", 6000, 167, 3700)
        done = self.train(*NEXT_ITEM, train_data=self.scratch / "million.csv")
        yield (
            f"A million events: {done['seconds']:.0f} s, keeping epoch {done['best_epoch']}. "
            f"Target of 900 s: {verdict(done['seconds'] < 900)}"
        )

    def search(self) -> Iterator[str]:
        """hotrow's time is its whole command's, and FAISS's is that of the search alone."""
        log, users, items = (self.scratch / f"{name}.csv" for name in ("wide", "users", "items"))
        ids = pd.RangeIndex(SEARCH_ITEMS)
        pd.DataFrame({"user_id": ids // 10, "item_id": ids, "position": ids % 10}).to_csv(
            log, index=False
        )
        pd.DataFrame({"user_id": ids[:SEARCH_QUERIES]}).to_csv(users, index=False)
        pd.DataFrame({"item_id": ids[:SEARCH_QUERIES]}).to_csv(items, index=False)
        self.train(*NEXT_ITEM, train_data=log, epochs=1, val_fraction=0)
        model, top = self.hotrow.output_dir, self.scratch / "top.parquet"
        run(
            [
                self.hotrow.binary,
                "export",
                *flags(model=model, output=self.scratch / "encoder.onnx"),
            ]
        )
        self.timed("recommend", "--similar_items", model=model, data=items, output=top)
        ours, theirs = [], []
        for _ in range(self.repeats):
            ours.append(
                self.timed("recommend", model=model, data=users, output=self.scratch / "top.csv")
            )
            (peer,) = self.peer(
                "faiss_peer", vectors=self.scratch / "encoder.onnx.items.parquet", similar=top
            )
            theirs.append(peer["seconds"])
        yield (
            f"The top 10 of {SEARCH_ITEMS:,} items for {SEARCH_QUERIES:,} users: "
            f"{median(ours):.1f} s, and {median(theirs):.1f} s with FAISS {peer['version']}. "
            f"Target of as fast: {verdict(median(ours) <= median(theirs))}"
        )

    def histories(self, impressions: Path) -> Iterator[str]:
        """KuaiRand's last two days are the test, and the day before them validates."""
        rows = pd.read_parquet(impressions)
        *_, val_day, test_day, _ = sorted(rows.date.unique())
        parts = {
            "train": rows.date < val_day,
            "val": rows.date == val_day,
            "test": rows.date >= test_day,
        }
        files = {f"{name}_data": self.scratch / f"{name}.parquet" for name in parts}
        for chosen, path in zip(parts.values(), files.values(), strict=True):
            rows[chosen].to_parquet(path)
        common = flags(**files, label="long_view", features=RANKER_FEATURES, group_column="user_id")
        for name, own in (
            ("Mean of the history", []),
            ("DIN", flags(history_of="hist_long_view=video_id")),
        ):
            runs = [self.train(*common, *own, seed=seed) for seed in range(self.repeats)]
            auc, grouped = (
                " ".join(f"{one[key]:.4f}" for one in runs)
                for key in ("test_auroc", "test_grouped_auroc")
            )
            yield f"{name}, for each seed: AUC {auc}; grouped AUC {grouped}"
