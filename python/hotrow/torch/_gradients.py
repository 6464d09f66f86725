"""The tables' gradients, from a backward pass to the step that applies them.

A table's gradient is a list of rows, which differs between ranks and between steps. PyTorch sees a
stand-in: a tiny parameter whose gradient has the same 2-norm, over all ranks. Whatever unscaling,
clipping and zero_grad() do to the stand-in is read off it, and done to the rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hotrow._native import Error
from hotrow.torch._dense import DenseLayout
from hotrow.torch._norms import with_only_a_2_norm
from hotrow.torch._ranks import Ranks
from hotrow.torch._table import BagGradients, Bags, RowGradients, Table
from hotrow.torch._writes import Writes

# A unit vector with unequal parts, so that a change which is no scaling shows.
DIRECTION = (0.6, 0.8)


@dataclass
class Pending:
    rows: RowGradients
    shown: float  # The stand-in's first element, as it was set.


class Gradients:
    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._layout: DenseLayout | None = None
        self._stand_ins: dict[Table, nn.Parameter] = {}
        self._pending: dict[Table, Pending] = {}
        # By backward pass: passes nest, and one that fails must leave nothing to the next.
        self._arrived: dict[int, list[tuple[BagGradients, int | None]]] = {}
        self._exchanging = ranks.activity("ending a backward pass")
        self.writes: dict[Table, Writes] = {}

    def add_stand_in(self, table: Table, layout: DenseLayout, is_trained: bool) -> nn.Parameter:
        def refuse(gradient: Tensor | None) -> None:
            # A lookup gives it none.
            if gradient is None:
                return
            raise Error(
                f"The loss uses the stand-in parameter of {table.name}, as a penalty over "
                "parameters() does. Its rows are not there: penalise the looked-up vectors instead."
            )

        self._layout = layout
        zeros = torch.zeros(len(DIRECTION), dtype=torch.float32, device=table.device)
        stand_in = self._stand_ins[table] = nn.Parameter(layout.from_local(zeros))
        stand_in.register_hook(refuse)
        stand_in.requires_grad = is_trained
        self.writes[table] = Writes(table.name, stand_in)
        return stand_in

    def look_up(self, table: Table, bags: Bags, padding_key: int | None) -> Tensor:
        stand_in = self._stand_ins[table]
        self.writes[table].check()
        if not (torch.is_grad_enabled() and stand_in.requires_grad):
            return table.pool(bags)
        pooled: Tensor = Lookup.apply(stand_in, self, table, bags, padding_key)
        return pooled

    def arrive(self, lookup: BagGradients, padding_key: int | None) -> None:
        backward = torch._C._current_graph_task_id()
        if backward not in self._arrived:
            self._arrived[backward] = []
            torch.autograd.Variable._execution_engine.queue_callback(
                partial(self._settle, backward)
            )
        self._arrived[backward].append((lookup, padding_key))

    def scaled(self, tables: Sequence[Table]) -> dict[Table, tuple[RowGradients, float]]:
        """Those that have a gradient, with the factor that has since been applied to it."""
        for table in tables:
            grad = self._stand_ins[table].grad
            if table not in self._pending and grad is not None and DenseLayout.to_local(grad).any():
                raise Error(
                    f"The gradient of {table.name} was set by hand, and has no rows. Let "
                    "backward() make it."
                )
        grads = {table: self._stand_ins[table].grad for table in tables if table in self._pending}
        kept = {table: grad for table, grad in grads.items() if grad is not None}
        for table in grads.keys() - kept.keys():
            del self._pending[table]
        if not kept:
            return {}
        assert self._layout is not None
        with torch._C.DisableTorchFunctionSubclass():
            now = torch.stack([self._layout.to_local(grad) for grad in kept.values()]).tolist()
        scaled = {}
        for table, (first, second) in zip(kept, now, strict=True):
            if abs(first * DIRECTION[1] - second * DIRECTION[0]) > 1e-4 * abs(first) + 1e-37:
                raise Error(
                    f"The gradient of {table.name} was changed other than by a factor, as "
                    "clip_grad_value_() does. Use clip_grad_norm_()."
                )
            pending = self._pending[table]
            scaled[table] = (
                pending.rows,
                first / pending.shown if first and pending.shown else 0.0,
            )
        return scaled

    @torch.no_grad()
    def _settle(self, backward: int) -> None:
        parts = self._sum_by_row(self._arrived.pop(backward))
        if self._ranks.count > 1:
            parts = self._exchange(parts)
        tables = [table for table in self._stand_ins if table in parts]
        for table, (rows, factor) in self.scaled(tables).items():
            if factor != 0:
                parts[table].insert(0, RowGradients(rows.keys, rows.values * factor))
        merged = Table.merge({table: parts[table] for table in tables}).values()

        assert self._layout is not None
        squares = torch.stack(torch._foreach_norm([rows.values for rows in merged])).double() ** 2
        norms = (self._ranks.add_up(squares) / self._layout.shards).sqrt()
        shown = torch.outer(norms, norms.new_tensor(DIRECTION)).float()
        for table, rows, grad, first in zip(
            tables, merged, shown, shown[:, 0].tolist(), strict=True
        ):
            self._stand_ins[table].grad = with_only_a_2_norm(self._layout.from_local(grad.clone()))
            self._pending[table] = Pending(rows, first)

    @staticmethod
    def _sum_by_row(
        arrived: list[tuple[BagGradients, int | None]],
    ) -> dict[Table, list[RowGradients]]:
        parts = defaultdict(list)
        sums = Table.sum_gradients([lookup for lookup, _ in arrived])
        for (lookup, padding_key), rows in zip(arrived, sums, strict=True):
            if padding_key is not None:
                rows.values.masked_fill_((rows.keys == padding_key).unsqueeze(1), 0)
            parts[lookup.table].append(rows)
        return parts

    def _exchange(self, parts: dict[Table, list[RowGradients]]) -> dict[Table, list[RowGradients]]:
        """Sends all tables' gradients to the ranks that hold their rows, at once, and averages."""
        ranks = self._ranks
        tables = list(self._stand_ins)
        ranks.meet(self._exchanging)
        # A table that got no gradient here counts -1, which is not the same as one with no rows.
        counts = torch.full((ranks.count, len(tables)), -1, device=ranks.device)
        own = Table.merge(parts)
        for table, rows in own.items():
            counts[:, tables.index(table)] = table.count_by_rank(rows.keys)
        ones = [1] * ranks.count
        sent, received = counts.tolist(), ranks.exchange(counts, ones, ones).tolist()

        def send(tensors: dict[Table, Tensor], widths: list[int]) -> Iterator[Tensor]:
            """Gives a piece for each rank and table, in that order."""
            out, back = (
                [
                    [max(count, 0) * width for count, width in zip(row, widths, strict=True)]
                    for row in side
                ]
                for side in (sent, received)
            )
            pieces = [
                tensors[table].flatten().split([row[i] for row in out])
                for i, table in enumerate(tables)
                if table in tensors
            ]
            flat = torch.cat([piece for of_rank in zip(*pieces, strict=True) for piece in of_rank])
            flat = ranks.exchange(flat, [sum(row) for row in out], [sum(row) for row in back])
            return iter(torch.split(flat, [size for row in back for size in row]))

        keys = send({table: rows.keys for table, rows in own.items()}, [1] * len(tables))
        values = send(
            {table: rows.values / ranks.count for table, rows in own.items()},
            [table.dim for table in tables],
        )
        held = defaultdict(list)
        for row in received:
            for table, count in zip(tables, row, strict=True):
                rows = RowGradients(next(keys) - table.first_key, next(values).view(-1, table.dim))
                if count >= 0:
                    held[table].append(rows)
        return held


class Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        stand_in: Tensor,
        gradients: Gradients,
        table: Table,
        bags: Bags,
        padding_key: int | None,
    ) -> Tensor:
        context.lookup = gradients, table, bags, padding_key
        return table.pool(bags)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, ...]:
        gradients, table, bags, padding_key = context.lookup
        try:
            torch._C._will_engine_execute_node(context.next_functions[0][0])
        except RuntimeError as error:
            # It raises only for a parameter whose gradient autograd.grad() is to return.
            raise Error(
                f"torch.autograd.grad() cannot return the gradient of {table.name}. Use "
                "backward(), or ask for that of the looked-up vectors."
            ) from error
        gradients.arrive(BagGradients(table, bags, gradient), padding_key)
        return (None,) * 5
