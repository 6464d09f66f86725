"""Times `hotrow prepare` against TorchRec's preprocessing, and the readers against the trainer."""

import hashlib
import json
import shutil
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

from harness import process
from harness.results import Comparison, Prepared, PrepareRepeat, ReadRepeat
from harness.trainers import Hotrow, comma_separated, flags, model_flags
from harness.workloads import CAPPED_TABLE_ROWS, MLPERF_BAG_SIZES, SMALL

LEAST_BUDGET = 64 << 20
DAYS = 4
HOLDOUT = DAYS / 24  # Of the last day: as much of all rows as day 23 is of the full log.
PEER_DAY_ROWS = (100_000, 4_000)
MULTI_HOT = flags(multi_hot_sizes=comma_separated(MLPERF_BAG_SIZES))


@dataclass(frozen=True)
class Layout:
    name: str
    reader: str
    train_option: str
    is_multi_hot: bool = False


LAYOUTS = (
    Layout("npy", "npy", "in_memory_binary_criteo_path"),
    Layout("split_binary", "binary", "binary_path"),
    Layout("parquet", "binary", "binary_path"),
    Layout("raw", "binary", "binary_path", is_multi_hot=True),
    Layout("npz", "npz", "synthetic_multi_hot_criteo_path", is_multi_hot=True),
)


def checksum(directory: Path) -> list[str]:
    digests = []
    for path in sorted(directory.glob("*.npy")):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha1").hexdigest())
    return digests


class Preparation:
    """Works on `rows` generated rows in a few days, and on a tenth as many."""

    def __init__(self, hotrow: Hotrow, rows: int, scratch: Path) -> None:
        self.hotrow = hotrow
        self.rows = rows
        self.scratch = scratch
        self.output = scratch / "prepared"
        for name, days in (
            ("full", [rows // DAYS] * DAYS),
            ("tenth", [rows // DAYS // 10] * DAYS),
            ("slice", PEER_DAY_ROWS),
        ):
            (scratch / name).mkdir()
            for day, count in enumerate(days):
                path = scratch / name / f"day_{day}"
                process.run([hotrow.binary, "generate", path, *flags(rows=count, seed=day)])

    def prepare(self, name: str, *options: str) -> Prepared:
        shutil.rmtree(self.output, ignore_errors=True)
        common = flags(
            input_dir=self.scratch / name,
            output_dir=self.output,
            holdout=HOLDOUT,
            threads=self.hotrow.threads,
        )
        start = time.perf_counter()
        finished = process.run([self.hotrow.binary, "prepare", *common, *options])
        return Prepared(time.perf_counter() - start, finished.peak_bytes)

    def peer_rows_per_second(self) -> float:
        """Fails if hotrow's ids differ from TorchRec's."""
        script = process.python("preparing.peer")
        options = flags(hotrow=self.hotrow.binary)
        finished = process.run([*script, self.scratch / "slice", *options])
        return sum(PEER_DAY_ROWS) / float(json.loads(finished.stdout)["seconds"])

    def compare(self, repeats: int) -> Comparison[PrepareRepeat]:
        day_bytes = (self.scratch / "full/day_0").stat().st_size
        budget = max(day_bytes // 10, LEAST_BUDGET)
        comparison = Comparison[PrepareRepeat]("prepare", "npy", [])
        for repeat in range(1, repeats + 1):
            peer = self.peer_rows_per_second()
            tenth = self.prepare("tenth")
            full = self.prepare("full")
            files = checksum(self.output)
            bounded = self.prepare("full", *flags(memory_budget=budget))
            if checksum(self.output) != files:
                raise process.CommandError("The memory budget changed the prepared files.")
            result = PrepareRepeat(self.rows, day_bytes, budget, full, tenth, bounded, peer)
            comparison.repeats.append(result)
            print(
                f"prepare, repeat {repeat} of {repeats}: hotrow {result.rows_per_second:,.0f}, "
                f"peer {peer:,.0f} rows/s",
                file=sys.stderr,
            )
        return comparison

    def compare_reader(self, layout: Layout, repeats: int) -> Comparison[ReadRepeat]:
        """The trainer runs the smallest model, which takes rows fastest."""
        tables = flags(num_embeddings_per_feature=comma_separated(CAPPED_TABLE_ROWS))
        bags = MULTI_HOT if layout.is_multi_hot else []
        self.prepare("tenth", *flags(layout=layout.name), *tables, *bags)
        workload = replace(SMALL, steps=50)
        source = flags(**{layout.train_option: self.output})
        train = [self.hotrow.binary, "train", *model_flags(workload), *source]
        train += self.hotrow.timing_flags(workload, "auto")

        comparison = Comparison[ReadRepeat](layout.name, "multi-hot" if bags else "one-hot", [])
        for _ in range(repeats):
            reader = [self.hotrow.binary.with_name("read_rate"), layout.reader, self.output]
            rates = json.loads(process.run(reader, {"OMP_NUM_THREADS": "1"}).stdout)
            process.run(train)
            trainer = self.hotrow.summary()["steady_samples_per_second"]
            comparison.repeats.append(ReadRepeat(rates["in_order"], rates["shuffled"], trainer))
        return comparison
