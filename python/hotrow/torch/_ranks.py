"""What ranks say to each other, through PyTorch's default process group."""

import os
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from hotrow._native import Error

Value = TypeVar("Value")


class Ranks:
    def __init__(self, device: torch.device) -> None:
        if not dist.is_initialized() and int(os.environ.get("WORLD_SIZE", "1")) > 1:
            is_gpu = device.type == "cuda"
            dist.init_process_group(
                "nccl" if is_gpu else "gloo", device_id=device if is_gpu else None
            )
        self.device = device
        self.own = dist.get_rank() if dist.is_initialized() else 0
        self.count = dist.get_world_size() if dist.is_initialized() else 1
        self._activities: list[str] = []

    def activity(self, description: str) -> int:
        """Numbers something that all ranks must do together."""
        self._activities.append(description)
        return len(self._activities) - 1

    def meet(self, activity: int, counts: Tensor | None = None) -> list[int]:
        """Sends each rank its count. Ranks that are out of step get an error, and not a hang."""
        sent = torch.full((self.count, 2), activity, dtype=torch.int64, device=self.device)
        if counts is not None:
            sent[:, 1] = counts
        received = torch.empty_like(sent)
        remedy = (
            "Each rank holds a part of every embedding table, so all must make the same lookups, "
            "backward passes and calls of state_dict(), in the same order. Give them equally many "
            "batches."
        )
        own = f"Rank {self.own} is {self._activities[activity]}"
        try:
            dist.all_to_all_single(received, sent)
        except RuntimeError as error:
            raise Error(
                f"{own}, and another rank has ended or does not answer. {remedy}"
            ) from error
        activities, received_counts = received.T.tolist()
        for rank, theirs in enumerate(activities):
            if theirs != activity:
                known = dict(enumerate(self._activities)).get(theirs, "doing something else")
                raise Error(f"{own}, while rank {rank} is {known}. {remedy}")
        return list(received_counts)

    def exchange(self, values: Tensor, sent: list[int], received: list[int]) -> Tensor:
        result = values.new_empty((sum(received), *values.shape[1:]))
        dist.all_to_all_single(result, values, received, sent)
        return result

    def add_up(self, values: Tensor) -> Tensor:
        if self.count == 1:
            return values
        total = values.to(self.device)
        dist.all_reduce(total)
        return total

    def from_first(self, values: Tensor) -> Tensor:
        """Rank 0's."""
        if self.count == 1:
            return values
        copy = values.to(self.device, copy=True, memory_format=torch.contiguous_format)
        dist.broadcast(copy, 0)
        return copy

    def value_of_first(self, value: Value) -> Value:
        values = [value]
        if self.count > 1:
            dist.broadcast_object_list(values, 0, device=self.device)
        return values[0]
