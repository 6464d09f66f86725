"""Times the training steps of hotrow's HSTU in plain PyTorch, on histories of one length."""

import argparse
import json
import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from recommending.shapes import SHAPES, Shape

WARMUP_STEPS = 3


def standardized(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=1e-6)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.project = nn.Linear(shape.width, 4 * shape.width, bias=False)
        self.output = nn.Linear(shape.width, shape.width)
        self.bias = nn.Parameter(torch.zeros(shape.length))

    def forward(self, x: Tensor, distances: Tensor) -> Tensor:
        gate, *qkv = functional.silu(self.project(standardized(x))).chunk(4, dim=-1)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in qkv)
        scores = q @ k.transpose(2, 3) + self.bias[distances].to(q.dtype)
        found = (functional.silu(scores).tril() @ v / len(self.bias)).transpose(1, 2).flatten(2)
        change: Tensor = self.output(functional.dropout(gate * standardized(found), 0.2))
        return x + change


class Hstu(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.items = nn.Embedding(shape.items, shape.width)
        self.positions = nn.Parameter(torch.zeros(shape.length, shape.width))
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))

    def forward(self, events: Tensor, candidates: Tensor) -> Tensor:
        places = torch.arange(len(self.positions), device=events.device)
        vectors = self.items(events)
        x = functional.dropout(vectors[:, :-1] * vectors.shape[-1] ** 0.5 + self.positions, 0.2)
        for block in self.blocks:
            x = block(x, (places.unsqueeze(1) - places).abs())
        queries = functional.normalize(x, dim=-1) / 0.07
        own = (queries * functional.normalize(vectors[:, 1:], dim=-1)).sum(-1)
        others = queries @ functional.normalize(self.items(candidates)).T
        return (torch.logaddexp(others.logsumexp(-1), own) - own).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--mode", choices=["eager", "compiled"], required=True)
    args = parser.parse_args()
    shape, device = SHAPES[args.shape], torch.device("cpu" if args.device == "cpu" else "cuda")
    model = Hstu(shape).to(device)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    loss_of = torch.compile(model) if args.mode == "compiled" else model

    def train(steps: int) -> None:
        for _ in range(steps):
            events = torch.randint(shape.items, (shape.batch, shape.length + 1), device=device)
            candidates = torch.randint(shape.items, (shape.candidates,), device=device)
            with torch.autocast(device.type, torch.bfloat16):
                loss = loss_of(events, candidates)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        # This also waits for the device.
        if not loss.isfinite():
            raise ArithmeticError("PyTorch's loss is not finite.")

    train(WARMUP_STEPS)
    start = time.perf_counter()
    train(shape.steps)
    rate = shape.steps * shape.batch / (time.perf_counter() - start)
    print(json.dumps({"samples_per_second": rate, "version": torch.__version__}))


if __name__ == "__main__":
    main()
