"""What takes the place of nn.Embedding and nn.EmbeddingBag."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.nn import functional

from hotrow._native import DataError, Error
from hotrow.torch._gradients import Gradients
from hotrow.torch._table import Table
from hotrow.torch._writes import REMEDY

Forward = TypeVar("Forward", bound=Callable[..., Tensor])


def outside_compiled_graphs(forward: Forward) -> Forward:
    return cast(Forward, torch.compiler.disable(forward))


class TableModule(nn.Module):
    gradient_norm: nn.Parameter

    def __init__(
        self, plain: nn.Embedding | nn.EmbeddingBag, table: Table, gradients: Gradients
    ) -> None:
        super().__init__()
        self.table = table
        self.num_embeddings = table.rows
        self.embedding_dim = table.dim
        self.padding_idx = plain.padding_idx
        self.training = plain.training
        self._gradients = gradients
        self._writes = gradients.writes[table]

    def _check_call(self, ids: Tensor) -> None:
        # A tracer sees none of the engine's work, and would record an empty tensor as its result.
        is_symbolic = type(ids) is not Tensor and (isinstance(ids, torch.fx.Proxy) or is_fake(ids))
        if torch._C._get_tracing_state() or is_symbolic or get_proxy_mode():
            raise Error(
                f"{self.table.name} is a hotrow embedding table, and cannot be traced or exported. "
                "Load state_dict() into a plain model, and use that."
            )
        own = self._parameters
        if own.get("gradient_norm") is not self._writes.stand_in or len(own) > 1 or self._buffers:
            raise Error(
                f"The parameters of {self.table.name} were replaced, as functional_call() does, "
                f"which changes none of its rows. {REMEDY}"
            )

    def _check(self, tensor: Tensor, name: str) -> None:
        if tensor.dtype not in (torch.int64, torch.int32) or tensor.device != self.table.device:
            raise DataError(
                f"{self.table.name} is given {name} of {tensor.dtype} on {tensor.device}. Give "
                f"torch.int64 or torch.int32 on {self.table.device}."
            )

    def _rows(self, ids: Tensor, padding_key: int | None = None) -> Tensor:
        return self._gradients.look_up(
            self.table, self.table.take(ids, None, len(ids)), padding_key
        )

    def __getattr__(self, name: str) -> Any:
        if name == "weight":
            raise AttributeError(
                f"{self.table.name} is a hotrow embedding table, and has no `weight` tensor. Look "
                "rows up by calling it, or get all of them from state_dict()."
            )
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            raise Error(
                f"{self.table.name} is a hotrow embedding table, whose rows cannot be assigned. "
                f"{REMEDY}"
            )
        if name in ("max_norm", "scale_grad_by_freq") and value:
            raise Error(
                f"{self.table.name} is a hotrow embedding table, which has no {name}. Leave it "
                "unset."
            )
        super().__setattr__(name, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{self.table.name} is a hotrow embedding table, and cannot be copied or pickled. Use "
            "state_dict()."
        )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "TableModule":
        moved = fn(torch.empty(1, dtype=torch.float32, device=self.table.device))
        if moved.dtype != torch.float32 or moved.device != self.table.device:
            raise Error(
                f"{self.table.name} cannot become {moved.dtype} on {moved.device}. Move the model "
                "before accelerate(), and use autocast for 16 bits."
            )
        if moved.is_cpu and moved.is_shared():
            raise Error(
                f"{self.table.name} cannot be in shared memory, so each process would train its "
                "own rows. Use torchrun for several processes."
            )
        return self

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        self._writes.check()
        (destination[prefix + "weight"],) = (rows,) = self.table.read()
        self._writes.watch(rows)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key = prefix + "weight"
        shape = (self.num_embeddings, self.embedding_dim)
        unexpected_keys += [name for name in state_dict if name.startswith(prefix) and name != key]
        if key not in state_dict:
            missing_keys.append(key)
        elif (given := tuple(state_dict[key].shape)) != shape:
            error_msgs.append(
                f"size mismatch for {key}: the checkpoint has {given}, the model {shape}."
            )
        else:
            self.table.write([state_dict[key]])
            self._writes.forget_copies()

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}"


class HotrowEmbedding(TableModule):
    @outside_compiled_graphs
    def forward(self, input: Tensor) -> Tensor:
        self._check_call(input)
        self._check(input, "ids")
        padding_key = (
            None if self.padding_idx is None else self.table.config.key_of(self.padding_idx)
        )
        if input.dim() == 1:
            return self._rows(input, padding_key)
        return self._rows(input.reshape(-1), padding_key).view(*input.shape, self.embedding_dim)


class HotrowEmbeddingBag(TableModule):
    def __init__(self, plain: nn.EmbeddingBag, table: Table, gradients: Gradients) -> None:
        super().__init__(plain, table, gradients)
        self.mode = plain.mode
        self.include_last_offset = plain.include_last_offset

    @outside_compiled_graphs
    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        self._check_call(input)
        count = self._count_bags(input, offsets, per_sample_weights)
        ids = input.reshape(-1)
        is_plain = per_sample_weights is None and self.mode != "max"
        if not is_plain or self.padding_idx is not None:
            self.table.take(ids, offsets, count)  # For its checks.
            if offsets is None:
                offsets = torch.arange(count, device=ids.device) * input.shape[1]
            weights = None if per_sample_weights is None else per_sample_weights.reshape(-1)
            if self.padding_idx is not None:
                is_kept = ids != self.padding_idx
                offsets = functional.pad(is_kept.cumsum(0), (1, 0))[offsets]
                ids, weights = ids[is_kept], None if weights is None else weights[is_kept]
            if not is_plain:
                return self._pool_in_torch(ids, offsets[:count], weights)
        bags = self.table.take(ids, offsets, count, self.mode == "mean")
        return self._gradients.look_up(self.table, bags, None)

    def _pool_in_torch(self, ids: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
        places = torch.arange(len(ids), device=ids.device)
        return functional.embedding_bag(
            places, self._rows(ids), offsets.long(), mode=self.mode, per_sample_weights=weights
        )

    def _count_bags(self, ids: Tensor, offsets: Tensor | None, weights: Tensor | None) -> int:
        name = self.table.name
        if ids.is_nested:
            raise DataError(f"{name} is given a nested tensor. Give its values() and offsets().")
        self._check(ids, "ids")
        if weights is not None and weights.shape != ids.shape:
            raise DataError(
                f"{name} is given per_sample_weights of another shape than the ids. Give one for "
                "each."
            )
        if offsets is None and ids.dim() == 2:
            return len(ids)
        if (
            offsets is None
            or (ids.dim(), offsets.dim()) != (1, 1)
            or len(offsets) < self.include_last_offset
        ):
            raise DataError(
                f"{name} is given ids of shape {tuple(ids.shape)}. Give 2-D ids alone, or 1-D ids "
                "and offsets."
            )
        self._check(offsets, "offsets")
        return len(offsets) - self.include_last_offset
