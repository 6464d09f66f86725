"""Notices writes that would change a plain table, and cannot reach the rows of hotrow's."""

import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

import torch
from torch import Tensor

from hotrow._native import Error
from hotrow.torch._dense import DenseLayout

# A stand-in's value: too small to count in a norm, but not zero, so that scaling it shows.
UNTOUCHED = 2.0**-40
REMEDY = "Set them before accelerate(), or with load_state_dict()."


@cache
def counting_writes(kind: type) -> type:
    """PyTorch counts a tensor's writes, but for those through `data`. This subclass counts all."""

    def replace(tensor: Tensor, _: Tensor) -> None:
        torch.autograd.graph.increment_version(tensor)

    def refuse_hook(*_: Any) -> NoReturn:
        raise Error(
            "A hook on an embedding table's parameter would not get the gradient of its rows. Put "
            "it on the looked-up vectors, and step the optimizer after backward()."
        )

    members = {
        "data": property(lambda tensor: tensor.detach(), replace),
        "register_hook": refuse_hook,
        "register_post_accumulate_grad_hook": refuse_hook,
    }
    return type(kind.__name__, (kind,), members)


def sum_of_bits(tensor: Tensor) -> int:
    return int(tensor.view(torch.int32).sum(dtype=torch.int32))


@dataclass
class Copy:
    """A table's rows in a state_dict(), where a plain model has its weight itself."""

    tensor: "weakref.ref[Tensor]"
    counter: Tensor  # It shares the tensor's count of writes, and none of its memory.
    version: int

    @classmethod
    def of(cls, tensor: Tensor) -> "Copy":
        counter = tensor.detach()
        counter.data = counter.new_empty(0)
        return cls(weakref.ref(tensor), counter, counter._version)

    def take_write(self) -> bool:
        before, self.version = self.version, self.counter._version
        return before != self.version


class Writes:
    """Those to one table's stand-in, and to its copies in state_dict()."""

    def __init__(self, name: str, stand_in: Tensor) -> None:
        self.name = name
        self.stand_in = stand_in
        self._values = DenseLayout.to_local(stand_in.detach()).fill_(UNTOUCHED)
        self._version = stand_in._version
        self._copies: list[Copy] = []
        # A write through `data` shows only in the values, so the last copy is held until a check.
        self._newest: tuple[Tensor, int] | None = None
        stand_in.__class__ = counting_writes(type(stand_in))

    def watch(self, rows: Tensor) -> None:
        self._newest = rows, sum_of_bits(rows)
        if not rows.is_inference():
            self._copies.append(Copy.of(rows))

    def forget_copies(self) -> None:
        """For when rows are loaded, which is how a copy's changes are meant to come back."""
        self._newest = None
        for copy in self._copies:
            copy.take_write()

    def check(self) -> None:
        """Raises once for each write."""
        if self.stand_in._version != self._version or self._values.tolist() != [UNTOUCHED] * 2:
            self._values.fill_(UNTOUCHED)
            self._version = self.stand_in._version
            self._refuse("The stand-in parameter")
        if not (self._copies or self._newest):
            return
        newest, self._newest = self._newest, None
        writes = sum(copy.take_write() for copy in self._copies)
        self._copies = [copy for copy in self._copies if copy.tensor() is not None]
        if writes or (newest and sum_of_bits(newest[0]) != newest[1]):
            self._refuse("The state_dict() copy")

    def _refuse(self, title: str) -> NoReturn:
        raise Error(
            f"{title} of {self.name} was written to, which changes none of its rows. {REMEDY}"
        )
