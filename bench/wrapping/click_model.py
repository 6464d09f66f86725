"""Times a PyTorch click model, plain or wrapped, and prints its rate and loss as JSON."""

import argparse
import json
import time

import torch
from torch import Tensor, nn

TABLES = 26
ROWS = 1_000_000
DIM = 16
DENSE = 13
BATCH = 2048
WARMUP_STEPS = 3


class ClickModel(nn.Module):
    def __init__(self, sparse: bool) -> None:
        super().__init__()
        self.tables = nn.ModuleDict(
            {f"cat_{i}": nn.Embedding(ROWS, DIM, sparse=sparse) for i in range(TABLES)}
        )
        self.layers = nn.Sequential(
            nn.Linear(TABLES * DIM + DENSE, 128),
            nn.ReLU(),
            nn.Linear(128, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )

    def forward(self, columns: dict[str, Tensor]) -> Tensor:
        vectors = [table(columns[name]) for name, table in self.tables.items()]
        logits: Tensor = self.layers(torch.cat([*vectors, columns["dense"]], dim=1))
        return logits.squeeze(1)


def make_batch() -> tuple[dict[str, Tensor], Tensor]:
    """Ids follow Zipf's law, and the common ones lie all over a table."""
    columns = {f"cat_{i}": (ROWS ** torch.rand(BATCH)).long() * 7919 % ROWS for i in range(TABLES)}
    columns["dense"] = torch.randn(BATCH, DENSE)
    return columns, (columns["cat_0"] % 2 + columns["dense"][:, 0] > 1).float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["wrapped", "sparse", "dense"])
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    model: nn.Module = ClickModel(sparse=args.mode == "sparse")
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.01)
    batches = [make_batch() for _ in range(WARMUP_STEPS + args.steps)]
    if args.mode == "wrapped":
        from hotrow.torch import accelerate

        model, optimizer = accelerate(model, optimizer, verbose=False)

    for step, (columns, labels) in enumerate(batches):
        if step == WARMUP_STEPS:
            start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(model(columns), labels)
        loss.backward()
        optimizer.step()
    rate = args.steps * BATCH / (time.perf_counter() - start)
    print(json.dumps({"samples_per_second": rate, "loss": loss.item()}))


if __name__ == "__main__":
    main()
