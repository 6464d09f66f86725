"""Has the user's own optimiser step the tables too, and keep their state in its state_dict."""

import math
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adagrad, Adam, AdamW, Optimizer, SparseAdam
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from hotrow._native import Error, OptionError, RowStep, Rule
from hotrow.torch._dense import DenseLayout
from hotrow.torch._gradients import Gradients
from hotrow.torch._table import RowGradients, Table

Group = dict[str, Any]

RULES: dict[type, Rule] = {
    SGD: Rule.SGD,
    Adagrad: Rule.ADAGRAD,
    Adam: Rule.ADAM,
    AdamW: Rule.ADAM,
    SparseAdam: Rule.ADAM,
}
STATE_NAMES = {Rule.SGD: (), Rule.ADAGRAD: ("sum",), Rule.ADAM: ("exp_avg", "exp_avg_sq")}
# Most of these would change every row in every step.
UNSUPPORTED = (
    "momentum",
    "weight_decay",
    "amsgrad",
    "maximize",
    "differentiable",
    "initial_accumulator_value",
)


def refusal_for(optimizer: Optimizer, group: Group) -> str | None:
    if type(optimizer) not in RULES:
        return (
            f"its optimizer is {type(optimizer).__name__}. Give the embedding tables an SGD, "
            "Adagrad or Adam of their own, and pass both optimizers in a list"
        )
    for name in UNSUPPORTED:
        if group.get(name):
            return (
                f"its optimizer has {name}={group[name]}. Give the embedding tables a parameter "
                "group without that"
            )
    return None


def row_step(optimizer: Optimizer, group: Group, scale: float, number: int) -> RowStep:
    rate = float(group["lr"]) / (1 + (number - 1) * group.get("lr_decay", 0))
    beta1, beta2 = map(float, group.get("betas", (0, 0)))
    eps = group.get("eps", 0)
    if isinstance(optimizer, SparseAdam):
        # It adds eps before the bias correction, and Adam after.
        eps /= math.sqrt(1 - beta2**number)
    return RowStep(rate, scale, eps, beta1, beta2, number)


def load_state(table: Table, rule: Rule, state: dict[str, Any], is_wrapping: bool = False) -> None:
    table.updates = int(state.get("step", 0))
    if not STATE_NAMES[rule] or (is_wrapping and table.updates == 0):
        return
    zeros = torch.zeros((), device="cpu").expand(table.rows, table.dim)
    parts = [state[name] if state else zeros for name in STATE_NAMES[rule]]
    if any(part.shape != zeros.shape for part in parts):
        raise Error(
            f"The optimizer's state for {table.name} has shape {tuple(parts[0].shape)}. Load "
            "that of this model."
        )
    table.write(parts, is_state=True)


HOOKED: WeakSet[Optimizer] = WeakSet()
NAMES_OF_STAND_INS = WeakIdKeyDictionary()


def refuse_unhooked(optimizer: Optimizer, *_: Any) -> None:
    """It would step the stand-ins, and leave the tables as they are."""
    if optimizer in HOOKED:
        return
    for parameter in (p for group in optimizer.param_groups for p in group["params"]):
        if parameter in NAMES_OF_STAND_INS and parameter.grad is not None:
            raise OptionError(
                f"This {type(optimizer).__name__} has {NAMES_OF_STAND_INS[parameter]}, and did "
                "not go through accelerate(). Use the one that did, or wrap a new model and load "
                "the state_dict() of this one."
            )


register_optimizer_step_pre_hook(refuse_unhooked)


class OptimizerHooks:
    def __init__(
        self, optimizer: Optimizer, tables: dict[nn.Parameter, Table], gradients: Gradients
    ) -> None:
        HOOKED.add(optimizer)
        NAMES_OF_STAND_INS.update({stand_in: table.name for stand_in, table in tables.items()})
        self._tables = tables
        self._gradients = gradients
        self._hidden: dict[Tensor, Tensor | None] = {}
        optimizer.register_step_pre_hook(self._step_tables)
        optimizer.register_step_post_hook(self._show_gradients)
        optimizer.register_state_dict_post_hook(self._add_state)
        optimizer.register_load_state_dict_pre_hook(self._take_state)
        optimizer.register_load_state_dict_post_hook(shard_state)

    def _entries(self, optimizer: Optimizer, groups: list[Group]) -> Iterator[tuple[Any, Table]]:
        """Each table, with its key in a state_dict that has these groups."""
        for own, saved in zip(optimizer.param_groups, groups, strict=True):
            for parameter, key in zip(own["params"], saved["params"], strict=True):
                if parameter in self._tables:
                    yield key, self._tables[parameter]

    def _step_tables(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        groups = {
            p: group
            for group in optimizer.param_groups
            for p in group["params"]
            if p in self._tables
        }
        if not groups:
            return args, kwargs
        if closure := kwargs.get("closure", args[1] if len(args) > 1 else None):
            # It makes the gradients, so it comes first.
            with torch.enable_grad():
                loss = closure()
            args, kwargs = args[:1], {"closure": lambda: loss}
        # GradScaler leaves both the skipping and the unscaling to a fused optimizer.
        if not getattr(optimizer, "found_inf", False):
            loss_scale = getattr(optimizer, "grad_scale", None)
            self._update(optimizer, groups, 1 if loss_scale is None else float(loss_scale))
        self._hidden = {stand_in: stand_in.grad for stand_in in groups}
        for stand_in in groups:
            stand_in.grad = None
        return args, kwargs

    def _update(
        self, optimizer: Optimizer, groups: dict[nn.Parameter, Group], loss_scale: float
    ) -> None:
        group_of = {self._tables[stand_in]: group for stand_in, group in groups.items()}
        for table, group in group_of.items():
            self._gradients.writes[table].check()
            if refusal := refusal_for(optimizer, group):
                raise OptionError(f"{table.name} cannot be stepped: {refusal}.")
            if table.config.rule != RULES[type(optimizer)]:
                raise OptionError(
                    f"{table.name} has no state for {type(optimizer).__name__}, which got it after "
                    "accelerate(). Put it in the optimizer before, even while it is frozen."
                )
        steps = {}
        for table, (rows, factor) in self._gradients.scaled(list(group_of)).items():
            table.updates += 1
            step = row_step(optimizer, group_of[table], factor / loss_scale, table.updates)
            # Zero times an overflow is not zero.
            steps[table] = (rows if factor else RowGradients(rows.keys[:0], rows.values[:0])), step
        Table.update(steps)

    def _show_gradients(self, *_: Any) -> None:
        for stand_in, gradient in self._hidden.items():
            stand_in.grad = gradient
        self._hidden = {}

    def _add_state(self, optimizer: Optimizer, saved: dict[str, Any]) -> None:
        states = {
            key: {name: DenseLayout.whole(value) for name, value in state.items()}
            for key, state in saved["state"].items()
        }
        for key, table in self._entries(optimizer, saved["param_groups"]):
            if names := STATE_NAMES[RULES[type(optimizer)]]:
                step = (
                    table.updates
                    if isinstance(optimizer, SparseAdam)
                    else torch.tensor(float(table.updates))
                )
                states[key] = {
                    "step": step,
                    **dict(zip(names, table.read(True, len(names)), strict=True)),
                }
        saved["state"] = states

    def _take_state(self, optimizer: Optimizer, saved: dict[str, Any]) -> None:
        sizes = [
            [len(group["params"]) for group in groups]
            for groups in (optimizer.param_groups, saved["param_groups"])
        ]
        # PyTorch has the error for that.
        if sizes[0] != sizes[1]:
            return
        saved["state"] = states = dict(saved["state"])
        for key, table in self._entries(optimizer, saved["param_groups"]):
            load_state(table, RULES[type(optimizer)], states.pop(key, {}))


def shard_state(optimizer: Optimizer) -> None:
    for parameter, state in optimizer.state.items():
        state.update({name: DenseLayout.like(parameter, value) for name, value in state.items()})


def replace_parameters(optimizer: Optimizer, replacements: dict[Tensor, Tensor]) -> None:
    """In place, so that a scheduler that already has the optimiser goes on working."""
    for group in optimizer.param_groups:
        group["params"][:] = [replacements.get(p, p) for p in group["params"]]
    for old in [p for p in optimizer.state if p in replacements]:
        optimizer.state[replacements[old]] = optimizer.state.pop(old)
