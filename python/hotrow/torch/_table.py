"""One native table, with tensors in place of its capsules, and its rows on all ranks."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch._C import _to_dlpack as to_dlpack  # torch.to_dlpack, with its types.

from hotrow import _native
from hotrow.torch._ranks import Ranks

BLOCK_FLOATS = 1 << 22


@dataclass(slots=True)
class Bags:
    native: _native.Bags
    words: Tensor  # Its memory.
    count: int


@dataclass(slots=True)
class RowGradients:
    keys: Tensor
    values: Tensor


class Table:
    def __init__(
        self,
        device: _native.Device,
        config: _native.TableConfig,
        slots: int,
        spill_dir: Path | None,
        ranks: Ranks,
    ) -> None:
        self.name = config.name
        self.rows = config.rows
        self.dim = config.dim
        self.config = config
        self.device = ranks.device
        self.updates = 0
        self._engine = device
        self._ranks = ranks
        self._spills = slots < config.held_rows
        self._spill_dir = spill_dir
        self._is_gpu = self.device.type == "cuda"
        self._native = _native.Table(device, self._stream(), config, slots, spill_dir)
        first_keys = [config.first_key(rank) for rank in range(ranks.count + 1)]
        self.first_key = first_keys[ranks.own]
        self._first_keys = torch.tensor(first_keys, dtype=torch.int32, device=self.device)
        self._looking_up = ranks.activity(f"looking up {self.name}")
        self._reading = ranks.activity(f"gathering {self.name} for state_dict()")

    def _stream(self) -> int:
        return int(torch.cuda.current_stream(self.device).cuda_stream) if self._is_gpu else 0

    def _floats(self, rows: int) -> Tensor:
        return torch.empty(rows, self.dim, dtype=torch.float32, device=self.device)

    def take(
        self,
        ids: Tensor,
        offsets: Tensor | None,
        count: int,
        is_mean: bool = False,
        are_keys: bool = False,
    ) -> Bags:
        """`count` bags of these ids. Without `offsets`, all have one length."""
        size = _native.Bags.words(ids.numel(), count)
        words = torch.empty(size, dtype=torch.int32, device=self.device)
        starts = None if offsets is None else to_dlpack(offsets)
        native = self._native.take(
            self._stream(), to_dlpack(ids), starts, count, are_keys, is_mean, to_dlpack(words)
        )
        return Bags(native, words, count)

    def _take_keys(self, keys: Tensor) -> Bags:
        return self.take(keys, None, len(keys), are_keys=True)

    def count_by_rank(self, keys: Tensor) -> Tensor:
        return torch.searchsorted(keys, self._first_keys).diff()

    def _pool_held(self, bags: Bags) -> Tensor:
        pooled = self._floats(bags.count)
        self._native.pool(self._stream(), bags.native, to_dlpack(pooled))
        return pooled

    def pool(self, bags: Bags) -> Tensor:
        ranks = self._ranks
        if ranks.count == 1:
            return self._pool_held(bags)
        keys = bags.words[: self._engine.sort(self._stream(), [bags.native])[0]]
        counts = self.count_by_rank(keys)
        asking, asked = counts.tolist(), ranks.meet(self._looking_up, counts)
        wanted = ranks.exchange(keys, asking, asked) - self.first_key
        rows = ranks.exchange(self._pool_held(self._take_keys(wanted)), asked, asking)
        pooled = self._floats(bags.count)
        self._native.pool_rows(self._stream(), bags.native, to_dlpack(rows), to_dlpack(pooled))
        return pooled

    @staticmethod
    def sum_gradients(lookups: Sequence["BagGradients"]) -> list[RowGradients]:
        """Those of all tables in one call, so that threads can share them out."""
        if not lookups:
            return []
        first = lookups[0].table
        stream = first._stream()
        counts = first._engine.sort(stream, [lookup.bags.native for lookup in lookups])
        jobs, results = [], []
        for (table, bags, gradient), count in zip(lookups, counts, strict=True):
            sums = table._floats(count)
            # A slice of the gradient of a concatenation is read where it lies.
            gradient = gradient if gradient.stride(1) == 1 else gradient.contiguous()
            jobs.append((table._native, bags.native, to_dlpack(gradient), to_dlpack(sums)))
            results.append(RowGradients(bags.words[:count], sums))
        first._engine.sum_gradients(stream, jobs)
        return results

    @staticmethod
    def merge(parts: Mapping["Table", Sequence[RowGradients]]) -> dict["Table", RowGradients]:
        """Keys ascend in each part, and in the results."""
        several = [
            BagGradients(
                table,
                table._take_keys(torch.cat([part.keys for part in own])),
                torch.cat([part.values for part in own]),
            )
            for table, own in parts.items()
            if len(own) > 1
        ]
        sums = iter(Table.sum_gradients(several))
        return {table: next(sums) if len(own) > 1 else own[0] for table, own in parts.items()}

    @staticmethod
    def update(steps: Mapping["Table", tuple[RowGradients, _native.RowStep]]) -> None:
        jobs = [
            (table._native, to_dlpack(rows.keys), to_dlpack(rows.values), step)
            for table, (rows, step) in steps.items()
        ]
        if first := next(iter(steps), None):
            first._engine.update(first._stream(), jobs)

    def _blocks(self) -> Iterator[slice]:
        rows = BLOCK_FLOATS // self.dim
        return (slice(first, first + rows) for first in range(0, self.rows, rows))

    def _whole_on_host(self) -> Tensor:
        if not self._spills:
            return torch.empty(self.rows, self.dim, dtype=torch.float32, device="cpu")
        # It may not fit in memory either.
        with tempfile.TemporaryFile(dir=self._spill_dir) as file:
            os.posix_fallocate(file.fileno(), 0, 4 * self.rows * self.dim)
            return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=(self.rows, self.dim)))

    def read(self, is_state: bool = False, parts: int = 1) -> list[Tensor]:
        """All rows' weights, or each part of their optimiser state. All ranks call it."""
        if self._ranks.count > 1:
            self._ranks.meet(self._reading)
        wholes = [self._whole_on_host() for _ in range(parts)]
        for rows in self._blocks():
            block = wholes[0].new_empty(len(wholes[0][rows]), parts * self.dim)
            self._native.read(self._stream(), is_state, rows.start, to_dlpack(block))
            # Other ranks give zeros, and a sum of integers keeps every bit.
            block = self._ranks.add_up(block.view(torch.int32)).view(torch.float32)
            for whole, part in zip(wholes, block.split(self.dim, dim=1), strict=True):
                whole[rows] = part
        return wholes

    def write(
        self, parts: Sequence[Tensor], is_state: bool = False, from_first_rank: bool = False
    ) -> None:
        for rows in self._blocks():
            block = torch.cat([part.detach()[rows] for part in parts], dim=1).float()
            if from_first_rank:
                block = self._ranks.from_first(block)
            self._native.write(
                self._stream(), is_state, rows.start, to_dlpack(block.cpu().contiguous())
            )

    def zero_row(self, row: int) -> None:
        zeros = torch.zeros(1, self.dim, dtype=torch.float32, device="cpu")
        self._native.write(self._stream(), False, row, to_dlpack(zeros))


class BagGradients(NamedTuple):
    table: Table
    bags: Bags
    gradient: Tensor
