"""The rest of the model, under PyTorch's own DDP or FSDP."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard

from hotrow._native import OptionError
from hotrow.torch._ranks import Ranks


class Replicated(nn.parallel.DistributedDataParallel):
    """DDP with the attributes and the state_dict of the model itself."""

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(super().__getattr__("module"), name)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.module.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self.module.load_state_dict(*args, **kwargs)

    def _load_from_state_dict(self, *args: Any, **_: Any) -> None:
        """A module around this one, such as torch.compile's, goes on to `module` by its name."""
        state, prefix = args[:2]
        own = {name: state.pop(name) for name in list(state) if name.startswith(prefix)}
        state.update(
            {f"{prefix}module.{name[len(prefix) :]}": value for name, value in own.items()}
        )


@torch.enable_grad()
def fsdp_averages(mesh: DeviceMesh) -> bool:
    """On CPUs, PyTorch 2.6's FSDP fails, and some later ones silently add the ranks' gradients."""
    layer = nn.PReLU(mesh.size(), device="cpu", dtype=torch.float32)
    try:
        fully_shard(layer, mesh=mesh)
        layer(torch.full((1, mesh.size()), -1, device="cpu", dtype=torch.float32)).sum().backward()
    except AttributeError:
        return False
    assert layer.weight.grad is not None
    return abs(DenseLayout.to_local(layer.weight.grad).item() + 1) < 0.01


class DenseLayout:
    """Whole on every rank, or, with a mesh, in shards."""

    def __init__(self, ranks: Ranks, fsdp: bool) -> None:
        self._ranks = ranks
        self._mesh: DeviceMesh | None = None
        if fsdp and ranks.count > 1:
            self._mesh = init_device_mesh(ranks.device.type, (ranks.count,))
            if ranks.device.type == "cpu" and not fsdp_averages(self._mesh):
                raise OptionError(
                    f"FSDP does not train correctly on CPUs in PyTorch {torch.__version__}. "
                    "Upgrade PyTorch, or give fsdp=False."
                )
        self.shards = 1 if self._mesh is None else ranks.count

    def wrap(self, model: nn.Module, **ddp_options: Any) -> nn.Module:
        if self._ranks.count == 1:
            return model
        if self._mesh is None:
            is_trained = any(parameter.requires_grad for parameter in model.parameters())
            return Replicated(model, **ddp_options) if is_trained else model
        # DDP does this by itself.
        with torch.no_grad():
            for tensor in (*model.parameters(), *model.buffers()):
                tensor.copy_(self._ranks.from_first(tensor))
        fully_shard(model, mesh=self._mesh, reshard_after_forward=True)
        model.register_state_dict_post_hook(partial(self._gather_state))  # It marks its hook.
        model.register_load_state_dict_pre_hook(self._shard_state)
        return model

    def from_local(self, shard: Tensor) -> Tensor:
        if self._mesh is None:
            return shard
        sharded: Tensor = DTensor.from_local(shard, self._mesh, [Shard(0)])
        return sharded

    @staticmethod
    def to_local(tensor: Tensor) -> Tensor:
        return tensor.to_local() if isinstance(tensor, DTensor) else tensor

    @staticmethod
    def whole(value: Any) -> Any:
        return value.full_tensor() if isinstance(value, DTensor) else value

    @staticmethod
    def like(parameter: Tensor, value: Any) -> Any:
        """Shards a whole tensor that goes with a sharded parameter."""
        is_whole = isinstance(value, Tensor) and not isinstance(value, DTensor)
        if not (isinstance(parameter, DTensor) and is_whole and value.shape == parameter.shape):
            return value
        value, mesh = value.detach().to(parameter.device), parameter.device_mesh
        return DTensor.from_local(value, mesh, [Replicate()]).redistribute(
            mesh, parameter.placements
        )

    def _gather_state(self, _: nn.Module, state: dict[str, Any], *__: Any) -> None:
        state.update({name: self.whole(value) for name, value in state.items()})

    def _shard_state(self, model: nn.Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
        for name, parameter in model.named_parameters(remove_duplicate=False):
            if prefix + name in state:
                state[prefix + name] = self.like(parameter, state[prefix + name])
