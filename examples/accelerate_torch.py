"""A PyTorch click model with hotrow's tables. Run it with python, or with torchrun."""

import os

import hotrow.torch
import torch
from torch import Tensor, nn

ROWS = {"user": 10_000_000, "item": 1_000_000}


class ClickModel(nn.Module):
    def __init__(self, device: str) -> None:
        super().__init__()
        # On the meta device, no rank ever holds a whole table.
        self.tables = nn.ModuleDict(
            {name: nn.Embedding(rows, 16, device="meta") for name, rows in ROWS.items()}
        )
        self.layers = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 1)).to(device)

    def forward(self, columns: dict[str, Tensor]) -> Tensor:
        vectors = [table(columns[name]) for name, table in self.tables.items()]
        logits: Tensor = self.layers(torch.cat(vectors, dim=1))
        return logits.squeeze(1)


device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
model: nn.Module = ClickModel(device)
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.05)
model, optimizer = hotrow.torch.accelerate(model, optimizer, memory_budget="64MiB", init_std=0.01)

torch.manual_seed(int(os.environ.get("RANK", 0)))
for step in range(1, 201):
    columns = {
        name: (rows ** torch.rand(512, device=device)).long() - 1 for name, rows in ROWS.items()
    }
    clicked = (columns["item"] % 2).float()
    optimizer.zero_grad()
    loss = nn.functional.binary_cross_entropy_with_logits(model(columns), clicked)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    if step % 50 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
