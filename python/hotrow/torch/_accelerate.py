"""The one call."""

import inspect
import os
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.optim import Optimizer

from hotrow import _native
from hotrow.torch._dense import DenseLayout
from hotrow.torch._gradients import Gradients
from hotrow.torch._modules import HotrowEmbedding, HotrowEmbeddingBag, TableModule
from hotrow.torch._optimizer import (
    OptimizerHooks,
    load_state,
    replace_parameters,
    shard_state,
)
from hotrow.torch._plan import Plan, rule_of
from hotrow.torch._ranks import Ranks
from hotrow.torch._survey import Found, device_of, survey
from hotrow.torch._table import Table

Optimizers = TypeVar("Optimizers", bound=Optimizer | Sequence[Optimizer])


def accelerate(
    model: nn.Module,
    optimizer: Optimizers,
    fsdp: bool = False,
    memory_budget: int | str | None = None,
    *,
    spill_dir: str | os.PathLike[str] | None = None,
    init_std: float = 1.0,
    verbose: bool = True,
    **ddp_options: Any,
) -> tuple[nn.Module, Optimizers]:
    """Replaces the model's nn.Embedding and nn.EmbeddingBag modules with hotrow's tables.

    Both arguments are changed in place; `optimizer` may be a list of them. Under torchrun the
    tables are sharded, and the rest goes under DDP, which gets `ddp_options`, or under FSDP.

    `memory_budget`, such as "16GiB", is this rank's for rows and their optimiser state. Rows beyond
    it go to a file in `spill_dir`. Without that they go to host memory beside a GPU, and otherwise
    to a temporary file. Tables on the meta device start uniform, with the deviation `init_std`.
    """
    optimizers = [optimizer] if isinstance(optimizer, Optimizer) else list(optimizer)
    check_options(fsdp, init_std, ddp_options)
    found = survey(model, optimizers, fsdp)
    ranks = Ranks(device_of(model))
    plan = Plan(found, ranks, memory_budget, spill_dir, init_std)
    gradients = Gradients(ranks)
    layout = DenseLayout(ranks, fsdp)
    if verbose and ranks.own == 0:
        print(plan.describe(layout), flush=True)

    # One at a time, so that each plain table is freed before the next is copied.
    places = {}
    for number in range(len(found)):
        table = plan.make_table(number, found[number])
        stand_in = gradients.add_stand_in(table, layout, found[number].weight.requires_grad)
        model, modules = replace_table(model, found[number], table, stand_in, gradients)
        places[stand_in] = table, modules
        found[number] = Found(table.name, stand_in)

    dense = dict(model.named_parameters())
    wrapped = layout.wrap(model, **ddp_options)
    if not hasattr(wrapped, "no_sync"):
        # So that one loop serves every layout. Syncing all the same changes no result.
        vars(wrapped)["no_sync"] = nullcontext
    sharded: dict[Tensor, Tensor] = {dense[name]: new for name, new in model.named_parameters()}
    # Only now, so that neither DDP nor FSDP takes them in hand.
    for stand_in, (_, modules) in places.items():
        for module in modules:
            module.gradient_norm = stand_in
    for each in optimizers:
        replace_parameters(each, sharded)
        shard_state(each)
        OptimizerHooks(
            each, {stand_in: table for stand_in, (table, _) in places.items()}, gradients
        )
    return wrapped, optimizer


def check_options(fsdp: bool, init_std: float, ddp_options: dict[str, Any]) -> None:
    known = () if fsdp else inspect.signature(nn.parallel.DistributedDataParallel).parameters
    if unknown := sorted(ddp_options.keys() - set(known)):
        raise _native.OptionError(
            f"accelerate() has no option {unknown[0]}. Those of DDP need fsdp=False."
        )
    if not 1e-30 <= init_std <= 1e30:
        raise _native.OptionError(f"init_std is {init_std}. Give a positive number.")


def replace_table(
    model: nn.Module, found: Found, table: Table, stand_in: nn.Parameter, gradients: Gradients
) -> tuple[nn.Module, list[TableModule]]:
    """Returns the model, which may itself be the table, and the new modules."""
    if found.optimizer is not None:
        load_state(
            table, rule_of(found), found.optimizer.state.pop(found.weight, {}), is_wrapping=True
        )
        replace_parameters(found.optimizer, {found.weight: stand_in})
    new: dict[nn.Module, TableModule] = {}
    for name, plain in found.modules.items():
        if isinstance(plain, nn.EmbeddingBag):
            new.setdefault(plain, HotrowEmbeddingBag(plain, table, gradients))
        else:
            new.setdefault(plain, HotrowEmbedding(plain, table, gradients))
        if not name:
            return new[plain], [new[plain]]
        parent, _, child = name.rpartition(".")
        setattr(model.get_submodule(parent), child, new[plain])
    return model, list(new.values())
