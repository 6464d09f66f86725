"""DeepFM in plain PyTorch, by the formulas of docs/reference/models.md."""

import torch
from cases import Case
from extended import HiddenLayer
from torch import nn
from torchrec import KeyedJaggedTensor
from torchrec.models.dlrm import DenseArch


class Bags(nn.Module):
    """A table of this width for each feature."""

    def __init__(self, case: Case, width: int) -> None:
        super().__init__()
        self.embedding_bags = nn.ModuleDict()
        for i, (rows, pooling) in enumerate(zip(case.table_rows, case.pooling, strict=True)):
            bag = nn.EmbeddingBag(rows, width, mode=pooling, include_last_offset=True)
            nn.init.uniform_(bag.weight, -0.2, 0.2)
            self.embedding_bags[f"t_cat_{i}"] = bag

    def forward(self, features: KeyedJaggedTensor) -> torch.Tensor:
        pairs = zip(self.embedding_bags.values(), features.to_dict().values(), strict=True)
        return torch.stack([bag(ids.values(), ids.offsets()) for bag, ids in pairs], dim=1)


class DeepFm(nn.Module):
    def __init__(self, case: Case) -> None:
        super().__init__()
        *inputs, last = ((len(case.table_rows) + 1) * case.embedding_dim, *case.over_layers[:-1])
        self.sparse_arch = nn.Module()
        self.sparse_arch.embedding_bag_collection = Bags(case, case.embedding_dim)
        self.sparse_arch.wide = Bags(case, case.over_layers[-1])
        self.dense_arch = DenseArch(case.dense_features, list(case.dense_layers))
        hidden = nn.Module()
        hidden._mlp = nn.Sequential(*(HiddenLayer(case, *pair) for pair in enumerate(inputs)))
        self.over_arch = nn.Module()
        self.over_arch.model = nn.ModuleList([hidden, nn.Linear(last, case.over_layers[-1])])

    def forward(self, dense: torch.Tensor, features: KeyedJaggedTensor) -> torch.Tensor:
        pooled = self.sparse_arch.embedding_bag_collection(features)
        fields = torch.cat([self.dense_arch(dense).unsqueeze(1), pooled], dim=1)
        pairs = (fields.sum(1).square() - fields.square().sum(1)).sum(1, keepdim=True) / 2
        hidden, head = self.over_arch.model
        return head(hidden._mlp(fields.flatten(1))) + pairs + self.sparse_arch.wide(features).sum(1)
