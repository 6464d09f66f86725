"""A stand-in's gradient has its table's 2-norm and no other, so it refuses to give another."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._foreach_utils import _foreach_supported_types

from hotrow._native import Error

NORMS = (torch._foreach_norm, torch.linalg.vector_norm, torch.linalg.norm, torch.norm, Tensor.norm)


def call_unless_other_norm(
    _: type,
    function: Callable[..., Any],
    types: object,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    kwargs = kwargs or {}
    if function in NORMS:
        order = args[1] if len(args) > 1 else kwargs.get("ord", kwargs.get("p"))
        if order not in (2, "fro", None):
            raise Error(
                f"A hotrow embedding table's gradient has no norm of order {order}. Use "
                "norm_type=2, or leave the tables' parameters out."
            )
    with torch._C.DisableTorchFunctionSubclass():
        return function(*args, **kwargs)


@cache
def subclass_of(kind: type) -> Any:
    members: dict[str, Any] = {"__torch_function__": classmethod(call_unless_other_norm)}
    subclass: Any = type(kind.__name__, (kind,), members)
    # Otherwise clipping would take all of a model's gradients one at a time.
    _foreach_supported_types.append(subclass)
    return subclass


def with_only_a_2_norm(gradient: Tensor) -> Tensor:
    gradient.__class__ = subclass_of(type(gradient))
    return gradient
