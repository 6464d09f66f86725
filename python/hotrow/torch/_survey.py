"""Finds a model's tables, and all that stands against replacing them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hotrow._native import OptionError
from hotrow.torch._modules import TableModule
from hotrow.torch._optimizer import refusal_for

Plain = nn.Embedding | nn.EmbeddingBag
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


@dataclass
class Found:
    """One weight, with all modules that share it."""

    name: str
    weight: Tensor
    modules: dict[str, Plain] = field(default_factory=dict)
    optimizer: Optimizer | None = None


def module_refusals(module: Plain) -> list[str]:
    kind, weight = type(module), module.weight
    checks = {
        f"it is a {kind.__name__}, whose own code would be lost. Make it hold an nn.Embedding": (
            kind not in (nn.Embedding, nn.EmbeddingBag) or "forward" in vars(module)
        ),
        "it has max_norm. Normalise the looked-up vectors instead": module.max_norm is not None,
        "it has scale_grad_by_freq. Turn that off": module.scale_grad_by_freq,
        f"its weight is {weight.dtype}. Keep it in float32, and use autocast": weight.dtype
        != torch.float32,
        "it has hooks. Register them after accelerate()": any(
            getattr(module, hooks) for hooks in HOOKS
        )
        or weight._backward_hooks,
        "its weight is not a plain Parameter. Wrap the model as it was made": type(weight)
        is not nn.Parameter,
    }
    return [refusal for refusal, applies in checks.items() if applies]


def survey(model: nn.Module, optimizers: Sequence[Optimizer], fsdp: bool) -> list[Found]:
    """Changes nothing. Raises an OptionError that lists every refusal."""
    found: dict[Tensor, Found] = {}
    others: dict[Tensor, str] = {}
    refusals = []
    for name, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, TableModule | nn.parallel.DistributedDataParallel | nn.DataParallel):
            raise OptionError(
                f"{name or 'The model'} is wrapped already. Give the plain model, once."
            )
        if isinstance(module, Plain):
            title = name or type(module).__name__
            found.setdefault(module.weight, Found(title, module.weight)).modules[name] = module
            refusals += [f"{title}: {refusal}" for refusal in module_refusals(module)]
        else:
            others |= {
                t: n
                for n, t in (
                    *module.named_parameters(name, False),
                    *module.named_buffers(name, False),
                )
            }
    if not found:
        raise OptionError(
            "The model has no nn.Embedding or nn.EmbeddingBag, so nothing to replace."
        )
    refusals += [
        f"{name}: only embedding tables may be on the meta device. Make it on a real one"
        for tensor, name in others.items()
        if tensor.is_meta and tensor not in found
    ]
    refusals += [
        f"{name}: FSDP takes no scalar parameter. Give it the shape (1,)"
        for name, parameter in model.named_parameters()
        if fsdp and parameter.dim() == 0
    ]
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            for table in (found[p] for p in group["params"] if p in found):
                if table.optimizer is not None:
                    refusals.append(f"{table.name}: it is optimised twice. List it once")
                if refusal := refusal_for(optimizer, group):
                    refusals.append(f"{table.name}: {refusal}")
                table.optimizer = optimizer
    for weight, table in found.items():
        if weight in others:
            refusals.append(f"{table.name}: its weight is also {others[weight]}. Untie them")
        if weight.requires_grad and table.optimizer is None:
            refusals.append(
                f"{table.name}: no optimizer has it. Pass all of them in a list, or freeze it"
            )
    if refusals:
        raise OptionError(
            "The model cannot be accelerated." + "".join(f"\n  {line}." for line in refusals)
        )
    return list(found.values())


def device_of(model: nn.Module) -> torch.device:
    """That of all its tensors but the tables, which may wait on the host for want of room."""
    weights = {module.weight for module in model.modules() if isinstance(module, Plain)}
    tensors = [p for p in model.parameters() if p not in weights] or weights
    devices = {tensor.device for tensor in tensors if not tensor.is_meta} or {torch.device("cpu")}
    if len(devices) > 1 or next(iter(devices)).type not in ("cpu", "cuda"):
        names = " and ".join(sorted(map(str, devices)))
        raise OptionError(f"The model is on {names}. Put it on the CPU, or on one GPU.")
    return devices.pop()
