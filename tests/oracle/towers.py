"""Towers, MMoE, PLE and ESMM in plain PyTorch, by the formulas of docs/guides/labels.md."""

from itertools import count

import torch
from cases import Case
from extended import HiddenLayer
from torch import nn


class Mlp(nn.Module):
    def __init__(self, case: Case, numbers: count, inputs: int, sizes: tuple[int, ...]) -> None:
        super().__init__()
        pairs = zip((inputs, *sizes), sizes, strict=False)
        self._mlp = nn.Sequential(*(HiddenLayer(case, next(numbers), *pair) for pair in pairs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self._mlp(x)


def mix(gate: nn.Linear, x: torch.Tensor, experts: list[torch.Tensor]) -> torch.Tensor:
    return (gate(x).softmax(1).unsqueeze(2) * torch.stack(experts, 1)).sum(1)


class Level(nn.Module):
    def __init__(self, case: Case, numbers: count, inputs: int, is_last: bool) -> None:
        super().__init__()
        labels, sizes = len(case.tasks), case.over_layers[:-2]
        own = int(case.multi_task == "ple")
        self.experts = nn.ModuleList(Mlp(case, numbers, inputs, sizes) for _ in range(case.experts))
        self.own = nn.ModuleList(Mlp(case, numbers, inputs, sizes) for _ in range(own * labels))
        widths = [own + case.experts] * labels + [labels + case.experts] * (not is_last)
        self.gates = nn.ModuleList(nn.Linear(inputs, width) for width in widths)

    def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        """An input for each label, and a shared one."""
        shared = [expert(inputs[-1]) for expert in self.experts]
        own = [expert(x) for expert, x in zip(self.own, inputs, strict=False)]
        choices = [own[label : label + 1] + shared for label in range(len(inputs) - 1)]
        return [
            mix(*each) for each in zip(self.gates, inputs, [*choices, own + shared], strict=False)
        ]


class Towers(nn.Module):
    def __init__(self, case: Case, width: int) -> None:
        super().__init__()
        *shared, last, outputs = case.over_layers
        numbers = count()
        depth = {"mmoe": 1, "ple": 2}.get(case.multi_task, 0)
        self.levels = nn.ModuleList(
            Level(case, numbers, shared[-1] if level else width, level == depth - 1)
            for level in range(depth)
        )
        self.model = nn.Sequential(*([] if depth else [Mlp(case, numbers, width, tuple(shared))]))
        self.towers = nn.ModuleList(
            nn.Sequential(
                Mlp(case, numbers, [width, *shared][-1], (last,)),
                nn.Linear(last, task.classes or 1),
            )
            for task in case.tasks
        )
        if case.parallel:
            self.beside = nn.Linear(width, outputs, bias=False)
        self.is_esmm = case.multi_task == "esmm"

    def forward(self, x: torch.Tensor, beside: torch.Tensor | None) -> torch.Tensor:
        inputs = [self.model(x)] * (len(self.towers) + 1)
        for level in self.levels:
            inputs = level(inputs)
        logits = torch.cat([tower(x) for tower, x in zip(self.towers, inputs, strict=False)], 1)
        if beside is not None:
            logits = logits + self.beside(beside)
        if not self.is_esmm:
            return logits
        both = logits[:, :2].sigmoid().prod(1, keepdim=True)
        return torch.cat([logits[:, :1], both.logit(), logits[:, 2:]], 1)
