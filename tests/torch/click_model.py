"""A user's model and loop, trained plain and wrapped. Tests and the GPU bundle run it on ranks."""

import copy
import os
from dataclasses import dataclass

import torch
from hotrow.torch import accelerate
from torch import nn
from torch.nn import functional

RANK, RANKS = (
    int(os.environ.get(name, default)) for name, default in (("RANK", 0), ("WORLD_SIZE", 1))
)
DEVICE = torch.device(os.environ.get("HOTROW_TEST_DEVICE", "cpu").replace("cuda", f"cuda:{RANK}"))
BATCH = 24
STEPS = 20


class ClickModel(nn.Module):
    def __init__(self, tables_on=None):
        super().__init__()
        self.user = nn.Embedding(1000, 8, padding_idx=3, device=tables_on)
        self.item = nn.Embedding(600, 8, device=tables_on)
        self.viewed = nn.EmbeddingBag(600, 8, mode="mean", padding_idx=0, device=tables_on)
        self.viewed.weight = self.item.weight
        self.bags = nn.ModuleDict(
            {
                "tags": nn.EmbeddingBag(
                    300, 5, mode="sum", include_last_offset=True, device=tables_on
                ),
                "words": nn.EmbeddingBag(40, 4, mode="sum", padding_idx=-1, device=tables_on),
                "shelf": nn.EmbeddingBag(3, 4, mode="max", device=tables_on),
            }
        )
        self.layers = nn.Sequential(nn.Linear(45, 16), nn.Tanh(), nn.Linear(16, 2))

    def forward(self, columns):
        vectors = [
            self.user(columns["user"]),
            self.item(columns["items"]).flatten(1),
            self.viewed(columns["viewed"]),
            self.bags["tags"](columns["tags"], columns["tag_offsets"]),
            self.bags["words"](columns["words"], per_sample_weights=columns["word_weights"]),
            self.bags["shelf"](columns["words"] % 3),
        ]
        clicked, bought = self.layers(torch.cat(vectors, dim=1)).unbind(1)
        return {"clicked": clicked, "bought": bought}


def batch_of(number, rank):
    generator = torch.Generator().manual_seed(100 * number + rank)

    def ids(rows, *shape):
        return (rows * torch.rand(*shape, generator=generator) ** 3).long()

    offsets = functional.pad(ids(6, BATCH).cumsum(0), (1, 0))
    columns = {
        "user": ids(1000, BATCH, 2)[:, 1],
        "items": ids(600, BATCH, 2).int(),
        "viewed": ids(600, BATCH, 4),
        "tags": ids(300, int(offsets[-1])),
        "tag_offsets": offsets,
        "words": 39 - ids(40, BATCH, 3),
        "word_weights": torch.rand(BATCH, 3, generator=generator),
    }
    labels = {"clicked": columns["user"] % 2, "bought": columns["items"][:, 0] % 2}
    return (
        {k: v.to(DEVICE) for k, v in columns.items()},
        {k: v.float().to(DEVICE) for k, v in labels.items()},
    )


def loss_of(model, batch):
    columns, labels = batch
    logits = model(columns)
    return sum(
        functional.binary_cross_entropy_with_logits(logits[name].float(), labels[name])
        for name in labels
    )


@dataclass
class Loop:
    """One process stands for several ranks by taking all of their batches."""

    clip: float = 0
    accumulate: int = 1
    scaled: bool = False
    autocast: bool = False
    overflow_at: int = -1
    set_to_none: bool = True

    def run(self, model, optimizer, ranks, steps=range(STEPS)):
        scaler = torch.amp.GradScaler(DEVICE.type, init_scale=1024, enabled=self.scaled)
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.95)
        seen = []
        for step in steps:
            optimizer.zero_grad(set_to_none=self.set_to_none)
            for part in range(self.accumulate):
                for rank in ranks:
                    self.backward(
                        model,
                        scaler,
                        step,
                        batch_of(step * self.accumulate + part, rank),
                        rank,
                        len(ranks),
                    )
            if self.clip:
                scaler.unscale_(optimizer)
                norm = nn.utils.clip_grad_norm_(model.parameters(), self.clip)
                norm = norm.full_tensor() if hasattr(norm, "full_tensor") else norm
                seen.append(norm.nan_to_num(-1, -1).item())
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            with torch.no_grad():
                seen += [scaler.get_scale(), loss_of(model, batch_of(999, RANK)).item()]
        return seen

    def backward(self, model, scaler, step, batch, rank, sharing):
        def overflow(_module, _inputs, output):
            output.register_hook(lambda gradient: gradient * torch.inf)

        # In one table's gradient, on one rank.
        is_planted = step == self.overflow_at and rank == RANKS - 1
        hook = model.user.register_forward_hook(overflow if is_planted else lambda *_: None)
        with hook, torch.autocast(DEVICE.type, torch.float16, enabled=self.autocast):
            loss = loss_of(model, batch)
        scaler.scale(loss / sharing).backward()


def sgd(parameters):
    return torch.optim.SGD(parameters, lr=0.5)


def adagrad(parameters):
    return torch.optim.Adagrad(parameters, lr=0.1, lr_decay=0.01, eps=1e-3)


def both_models(make_optimizer, **options):
    torch.manual_seed(0)
    plain = ClickModel().to(DEVICE)
    # Rank 0's weights count, as under DDP.
    own = copy.deepcopy(plain) if RANK == 0 else ClickModel().to(DEVICE)
    wrapped = accelerate(own, make_optimizer(own.parameters()), verbose=False, **options)
    return (plain, make_optimizer(plain.parameters())), wrapped


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)
