"""Writes tests/fixtures/sequences: ten steps of plain PyTorch for DIN, each encoder and each loss.

Run it in the benchmark's environment: .venv/bin/python tests/oracle/sequences.py

It follows the formulas of docs/guides/histories.md and docs/guides/next-item.md, one
sequence at a time and in
float64. A fixture has "initial/NAME" and "final/NAME" for every parameter, each step's batch and
loss, and the trained model's outputs for the first batch.
"""

import json
import math
from dataclasses import asdict, dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import torch
from extended import draw
from safetensors.torch import save_file
from torch.nn import functional

FIXTURES = Path(__file__).parent.parent / "fixtures" / "sequences"
STEPS, SEED, DROPOUT_STREAM = 10, 11, 7
# The longest history crosses two edges of the kernels' tiles.
ITEMS, TAGS, REGIONS, LONGEST = 45, 6, 4, 37
FIRST_ITEM, NO_ITEM, TEMPERATURE = 2, -1, 0.2
ITEM_NUMBERS, USER_NUMBERS = 3, 2


@dataclass(frozen=True)
class Case:
    encoder: str  # Or "din".
    dim: int = 12
    heads: int = 1
    candidates: int = 48
    hides_seen: bool = False
    has_features: bool = False
    dropout: float = 0
    rate: float = 0.02


CASES = {
    "din": Case("din", dim=5, rate=0.05),
    "hstu_full": Case("hstu", dim=16, hides_seen=True, rate=0.005),
    "hstu_sampled": Case("hstu", heads=2, candidates=9, has_features=True, dropout=0.2),
    "sasrec_full": Case("sasrec", heads=3, dropout=0.2),
    "sasrec_sampled": Case("sasrec", dim=18, candidates=9, hides_seen=True),
    "two_tower_full": Case("two_tower"),
    "two_tower_sampled": Case("two_tower", candidates=9, has_features=True, dropout=0.2),
}


class Network:
    """Makes each parameter when it is first used."""

    def __init__(self, case):
        self.case, self.weights, self.step = case, {}, 0

    def weight(self, name, *shape, scale=1):
        if name not in self.weights:
            values = torch.randn(shape) * (0.3 if len(shape) == 1 else 1 / math.sqrt(shape[-1]))
            self.weights[name] = (scale * values).double().requires_grad_()
        return self.weights[name]

    def table(self, feature, rows):
        name = f"sparse_arch.embedding_bag_collection.embedding_bags.t_{feature}.weight"
        # DIN's embeddings are as small as a ranker's, which it is made for.
        return self.weight(
            name, rows, self.case.dim, scale=0.2 if self.case.encoder == "din" else 1
        )

    def linear(self, name, x, width, bias=True):
        y = x @ self.weight(f"{name}.weight", width, x.shape[-1]).T
        return y + self.weight(f"{name}.bias", width) if bias else y

    def drop(self, x, layer, first_row):
        rate = self.case.dropout
        if self.step == 0 or rate == 0:
            return x
        kept = [
            draw(column, SEED, DROPOUT_STREAM, self.step, layer, first_row + row) >= 2 * rate - 1
            for row in range(len(x))
            for column in range(x.shape[1])
        ]
        return x * torch.tensor(kept).view_as(x) / (1 - rate)


class Din(Network):
    """The features are a region, an item and two histories of items."""

    def attend(self, name, query, keys):
        q, k = 10 * query.expand_as(keys), 10 * keys
        hidden = self.linear(
            f"history_arch.{name}._mlp.0._linear", torch.cat([q, k, q * k], 1), 32
        ).relu()
        scores = self.linear(f"history_arch.{name}.score", hidden, 1, bias=False)
        values = keys + self.linear(f"history_arch.{name}.value", hidden, self.case.dim, bias=False)
        return (scores.softmax(dim=0) * values).sum(dim=0)

    def outputs(self, batch):
        items, rows = self.table("item", ITEMS), []
        for numbers, region, item, *histories in zip(batch["dense"], *batch["bags"], strict=True):
            dense = self.linear("dense_arch.model._mlp.0._linear", numbers, self.case.dim).relu()
            query = items[item[0]]
            found = [
                self.attend(name, query, items[history])
                for name, history in zip(("clicks", "likes"), histories, strict=True)
            ]
            rows.append(torch.cat([dense, self.table("region", REGIONS)[region[0]], query, *found]))
        x = torch.stack(rows)
        width = x.shape[1]
        mixed = x @ self.weight("inter_arch.crossnet.kernels.0", width, width).T
        x = x * (mixed + self.weight("inter_arch.crossnet.bias.0", width)) + x
        hidden = self.linear("over_arch.model.0._mlp.0._linear", x, 8).relu()
        return self.linear("over_arch.model.1", hidden, 1)

    def loss(self, batch):
        return functional.binary_cross_entropy_with_logits(
            self.outputs(batch)[:, 0], batch["labels"]
        )


def standardized(x):
    return functional.layer_norm(x, x.shape[-1:], eps=1e-6)


class NextItem(Network):
    """The features are the item, and perhaps its tags and numbers and the user's region."""

    def __init__(self, case):
        super().__init__(case)
        self.tags = [torch.randint(TAGS, (item % 4,)) for item in range(ITEMS)]
        self.numbers = torch.randn(ITEMS, ITEM_NUMBERS + USER_NUMBERS).double()
        self.counts = torch.tensor([item % 7 for item in range(ITEMS)])

    def items(self):
        vectors = self.table("item", ITEMS)
        if not self.case.has_features:
            return vectors
        tags = self.table("tags", TAGS)
        means = torch.stack([tags[own].sum(dim=0) / max(len(own), 1) for own in self.tags])
        numbers = self.linear("item_tower", self.numbers[:, :ITEM_NUMBERS], self.case.dim, False)
        return vectors * (self.counts > 0).unsqueeze(1) + means + numbers

    def attention(self, q, k, v, weigh):
        q, k, v = (x.view(len(x), self.case.heads, -1).transpose(0, 1) for x in (q, k, v))
        return (weigh(q @ k.transpose(1, 2)) @ v).transpose(0, 1).flatten(1)

    def hstu(self, name, x, drop):
        dim, places = self.case.dim, torch.arange(len(x))
        ahead = places - places.unsqueeze(1)
        bias = self.weight(f"{name}.distance_bias", LONGEST)[LONGEST - 1 + ahead.clamp(max=0)]
        normal = standardized(x)
        gate = functional.silu(self.linear(f"{name}.gate", normal, dim, False))
        qkv = functional.silu(self.linear(f"{name}.qkv", normal, 3 * dim, False))
        found = self.attention(
            *qkv.chunk(3, dim=1), lambda s: functional.silu(s + bias) / LONGEST * (ahead <= 0)
        )
        return x + self.linear(f"{name}.output", drop(gate * standardized(found)), dim)

    def sasrec(self, name, x, drop):
        dim, normal = self.case.dim, standardized(x)
        later = torch.ones(len(x), len(x), dtype=torch.bool).triu(1)
        scale = math.sqrt(self.case.heads / dim)
        found = self.attention(
            self.linear(f"{name}.query", normal, dim),
            *self.linear(f"{name}.key_value", x, 2 * dim).chunk(2, dim=1),
            lambda s: (s * scale).masked_fill(later, -math.inf).softmax(dim=-1),
        )
        y = standardized(normal + self.linear(f"{name}.output", found, dim))
        hidden = drop(self.linear(f"{name}.hidden", y, dim).relu())
        return y + drop(self.linear(f"{name}.feed_forward", hidden, dim))

    def encode(self, x, first_row):
        dim, layers = self.case.dim, iter(range(100))

        def drop(values):
            return self.drop(values, next(layers), first_row)

        x = x * math.sqrt(dim)
        if self.case.encoder == "two_tower":
            x = drop(x)
            both = torch.cat([x.cumsum(0) / torch.arange(1, len(x) + 1).unsqueeze(1), x], dim=1)
            hidden = drop(self.linear("encoder.hidden", both, 2 * dim).relu())
            return self.linear("encoder.output", hidden, dim) + self.linear(
                "encoder.direct", both, dim
            )
        if self.case.encoder == "sasrec":
            x = x + self.weight("encoder.positions", LONGEST * dim).view(-1, dim)[: len(x)]
        x = drop(x)
        for layer in range(2):
            x = getattr(self, self.case.encoder)(f"encoder.{layer}", x, drop)
        return x

    def queries(self, batch):
        """For each sample, one for each step."""
        histories, items, queries = batch["bags"][0], self.items(), []
        starts = accumulate(map(len, histories), initial=0)
        for sample, (history, start) in enumerate(zip(histories, starts, strict=False)):
            x = items[history]
            if self.case.has_features:
                numbers = batch["dense"][sample, ITEM_NUMBERS:]
                x = x + self.table("region", REGIONS)[batch["bags"][2][sample][0]]
                x = x + self.linear("user_tower", numbers, self.case.dim, False)
            queries.append(functional.normalize(self.encode(x, start)) if len(x) else x)
        return queries

    def outputs(self, batch):
        return torch.stack([own[-1] if len(own) else own.sum(0) for own in self.queries(batch)])

    def loss(self, batch):
        items, losses = functional.normalize(self.items()), []
        is_real = batch["candidates"] != NO_ITEM
        candidates, corrections = batch["candidates"][is_real], batch["corrections"][is_real]
        for history, last, queries in zip(
            batch["bags"][0], batch["next"], self.queries(batch), strict=True
        ):
            events = torch.cat([history, last.view(1)])
            for step, query in enumerate(queries):
                logits = items @ query / TEMPERATURE
                hidden = events[0 if self.case.hides_seen else step + 1 : step + 2]
                others = (logits[candidates] + corrections)[~torch.isin(candidates, hidden)]
                own = logits[events[step + 1]].view(1)
                losses.append(functional.cross_entropy(torch.cat([own, others]), torch.tensor(0)))
        return torch.stack(losses).mean()


def make_batch(case, step):
    lengths = [LONGEST, 0, 1, 5, 2, 17, 0][: 3 if step == STEPS - 1 else 7]
    lengths = lengths[step % 3 :] + lengths[: step % 3]

    def bags(rows, sizes, first=0):
        return [torch.randint(first, rows, (size,)) for size in sizes]

    ones = [1] * len(lengths)
    histories = bags(ITEMS, lengths, FIRST_ITEM)
    batch = {"dense": torch.randn(len(ones), ITEM_NUMBERS + USER_NUMBERS).double()}
    if case.encoder == "din":
        likes = bags(ITEMS, [0 if step == 4 else size // 3 for size in reversed(lengths)])
        return batch | {
            "bags": [bags(REGIONS, ones), bags(ITEMS, ones), histories, likes],
            "labels": torch.randint(2, (len(ones),)).double(),
        }
    is_sampled = case.candidates < ITEMS
    drawn = (
        torch.randperm(ITEMS - FIRST_ITEM)[: case.candidates - step % 2].sort().values + FIRST_ITEM
    )
    spare = (0, case.candidates - len(drawn))
    corrections = torch.randn(len(drawn)).double() * is_sampled
    return batch | {
        "bags": [histories, bags(TAGS, ones), bags(REGIONS, ones)][: 3 if case.has_features else 1],
        "next": torch.randint(FIRST_ITEM, ITEMS, (len(ones),)),
        "candidates": functional.pad(drawn, spare, value=NO_ITEM),
        "corrections": functional.pad(corrections, spare, value=-math.inf),
    }


def stored(prefix, batch):
    bags = [bag for feature in batch["bags"] for bag in feature]
    offsets = torch.tensor(list(accumulate(map(len, bags), initial=0)))
    assert all(len(a) == len(b) for a, b in pairwise(batch["bags"]))
    tensors = {**batch, "offsets": offsets, "ids": torch.cat(bags)}
    return {f"{prefix}/{name}": value for name, value in tensors.items() if name != "bags"}


def make_fixture(case):
    torch.manual_seed(0)
    network = Din(case) if case.encoder == "din" else NextItem(case)
    batches = [make_batch(case, step) for step in range(STEPS)]
    network.loss(batches[0])
    tensors = {f"initial/{name}": value.detach().clone() for name, value in network.weights.items()}
    optimizer = torch.optim.SGD(network.weights.values(), lr=case.rate)
    for step, batch in enumerate(batches):
        network.step = step + 1
        optimizer.zero_grad()
        loss = network.loss(batch)
        loss.backward()
        optimizer.step()
        tensors |= stored(f"step{step}", batch) | {f"step{step}/loss": loss.view(1)}
    network.step = 0
    tensors |= {f"final/{name}": value for name, value in network.weights.items()}
    tensors["trained/outputs"] = network.outputs(batches[0])
    if isinstance(network, NextItem):
        tensors["trained/items"] = functional.normalize(network.items())[FIRST_ITEM:]
        none = [torch.zeros(0, dtype=torch.long)] * ITEMS
        catalogue = {
            "bags": [none, network.tags],
            "dense": network.numbers,
            "counts": network.counts,
        }
        tensors |= stored("catalogue", catalogue)
    return {
        name: (value.float() if value.is_floating_point() else value).detach().contiguous()
        for name, value in tensors.items()
    }


def main():
    torch.set_num_threads(1)
    FIXTURES.mkdir(exist_ok=True)
    for name, case in CASES.items():
        header = asdict(case) | {"longest": LONGEST, "temperature": TEMPERATURE}
        save_file(
            make_fixture(case), FIXTURES / f"{name}.safetensors", {"case": json.dumps(header)}
        )


if __name__ == "__main__":
    main()
