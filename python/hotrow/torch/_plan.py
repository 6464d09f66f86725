"""Shares a rank's memory among the tables, and makes them."""

import math
import os
import tempfile
from pathlib import Path

import torch
from torch._C import _to_dlpack as to_dlpack

from hotrow import _native
from hotrow._hip import require_one_hip_runtime
from hotrow.torch._dense import DenseLayout
from hotrow.torch._optimizer import RULES
from hotrow.torch._ranks import Ranks
from hotrow.torch._survey import Found
from hotrow.torch._table import Table

# The rest is left to activations and the dense part.
SHARE_OF_FREE_MEMORY = 0.8


def rule_of(found: Found) -> _native.Rule:
    return _native.Rule.SGD if found.optimizer is None else RULES[type(found.optimizer)]


class Plan:
    """How many rows of each table stay on this rank's device, and where the others go."""

    def __init__(
        self,
        found: list[Found],
        ranks: Ranks,
        budget: int | str | None,
        spill_dir: str | os.PathLike[str] | None,
        init_std: float,
    ) -> None:
        self._ranks = ranks
        is_gpu = ranks.device.type == "cuda"
        if is_gpu:
            require_one_hip_runtime()
        probe = torch.empty(1, dtype=torch.float32, device=ranks.device)
        self._device = _native.Device(to_dlpack(probe), torch.get_num_threads())
        shapes = {table.name: tuple(table.weight.shape) for table in found}
        seed, first_shapes, self._are_meta = ranks.value_of_first(
            (torch.initial_seed(), shapes, [table.weight.is_meta for table in found])
        )
        if list(shapes.items()) != list(first_shapes.items()):
            raise _native.OptionError(
                f"Rank {ranks.own} has the embedding tables {shapes}, and rank 0 has "
                f"{first_shapes}. Give all ranks one model."
            )
        self._configs = [
            _native.TableConfig(
                table.name,
                table.weight.shape[0],
                table.weight.shape[1],
                rule_of(table),
                init_std * math.sqrt(3),
                hash((seed, number)) % 2**63,
                ranks.own,
                ranks.count,
            )
            for number, table in enumerate(found)
        ]
        self._spill_dir = (
            Path(spill_dir) if spill_dir else None if is_gpu else Path(tempfile.gettempdir())
        )
        if spill_dir and not Path(spill_dir).is_dir():
            raise _native.OptionError(f"spill_dir is {spill_dir}, which is no directory. Make it.")
        room = self._free_bytes(found) if budget is None else _native.parse_budget(str(budget))
        self._slots = _native.share_budget(self._configs, room)
        self._init_std = init_std

    def _free_bytes(self, found: list[Found]) -> int:
        """With what the plain tables and their state will give back."""
        device = self._ranks.device
        states = [table.optimizer.state.get(table.weight, {}) for table in found if table.optimizer]
        tensors = [table.weight for table in found] + [
            v for state in states for v in state.values()
        ]
        freed = sum(t.nbytes for t in tensors if isinstance(t, torch.Tensor) and t.device == device)
        sharing = 1 if device.type == "cuda" else int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return int(SHARE_OF_FREE_MEMORY * (self._device.free_bytes() / sharing + freed))

    def make_table(self, number: int, found: Found) -> Table:
        # What PyTorch has cached is not free to others.
        torch.cuda.empty_cache()
        table = Table(
            self._device, self._configs[number], self._slots[number], self._spill_dir, self._ranks
        )
        if not self._are_meta[number]:
            zeros = torch.zeros((), device="cpu").expand(table.rows, table.dim)
            table.write([zeros if found.weight.is_meta else found.weight], from_first_rank=True)
            return table
        for module in found.modules.values():
            if module.padding_idx is not None:
                table.zero_row(module.padding_idx)
        return table

    def describe(self, layout: DenseLayout) -> str:
        configs, ranks = self._configs, self._ranks
        held = sum(config.held_rows for config in configs)
        resident = sum(
            slots * config.row_bytes for slots, config in zip(self._slots, configs, strict=True)
        )
        rows = sum(config.rows for config in configs)
        text = f"hotrow: {len(configs)} embedding tables of {rows:,} rows on {ranks.device}"
        if ranks.count > 1:
            rest = "FSDP" if layout.shards > 1 else "DDP"
            text += f", sharded over {ranks.count} ranks, with the rest under {rest}"
        size = f"{resident / 2**20:,.1f} MiB"
        if sum(self._slots) == held:
            text += f". All rows are resident, in {size} a rank."
        else:
            text += (
                f". {sum(self._slots):,} of a rank's {held:,} rows are resident, in {size}, and "
                f"other changed rows go to {self._spill_dir or 'host memory'}."
            )
        if any(self._are_meta):
            text += (
                f" {sum(self._are_meta)} from the meta device start at random, with "
                f"init_std={self._init_std}."
            )
        return text
