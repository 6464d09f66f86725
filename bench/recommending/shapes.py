"""The sizes at which HSTU is timed, on histories that all have the full length."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import process
from harness.trainers import Hotrow, flags
from harness.workloads import WARMUP_STEPS

from recommending.logs import NEXT_ITEM, write_log


@dataclass(frozen=True)
class Shape:
    length: int
    width: int
    layers: int
    heads: int
    batch: int
    steps: int
    items: int = 20_000
    candidates: int = 1024

    def flops(self) -> float:
        """Of one history's step: its matmuls and the causal half of attention, forward and back."""
        layer = 5 * self.width + self.length + 1
        return 6.0 * self.length * self.width * (self.layers * layer + self.candidates)

    def write_log(self, path: Path) -> None:
        write_log(path, self.batch * (WARMUP_STEPS + self.steps), self.length + 1, self.items)

    def flags(self) -> list[str]:
        return NEXT_ITEM + flags(
            encoder="hstu",
            history=self.length,
            embedding_dim=self.width,
            encoder_layers=self.layers,
            attention_heads=self.heads,
            num_candidates=self.candidates,
            batch_size=self.batch,
            dropout=0.2,
            epochs=1,
            val_fraction=0,
        )

    def train(self, hotrow: Hotrow, log: Path, precision: str) -> dict[str, Any]:
        output = flags(
            train_data=log, output_dir=hotrow.output_dir, overwrite="true", save_model="false"
        )
        process.run(
            [hotrow.binary, "train", *self.flags(), *output, *hotrow.device_flags(precision)]
        )
        return hotrow.summary()


SHAPES = {
    "research": Shape(length=200, width=64, layers=2, heads=1, batch=128, steps=40),
    "mlperf_width": Shape(length=1024, width=512, layers=3, heads=4, batch=32, steps=20),
    "tiny": Shape(
        length=37, width=32, layers=2, heads=2, batch=8, steps=3, items=300, candidates=64
    ),
}
