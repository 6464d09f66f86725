"""Models that TorchRec has no class for, put together from its parts and PyTorch's."""

import torch
from cases import DROPOUT_SEED, Case
from torch import nn
from torchrec import KeyedJaggedTensor
from torchrec.models.dlrm import DenseArch
from torchrec.modules.crossnet import CrossNet, LowRankCrossNet


def mix(x: int) -> int:
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def draw(column: int, key: int, *path: int) -> float:
    """A number in [-1, 1), by the formulas of docs/reference/model-format.md."""
    for position in path:
        key = mix(mix(key + 0x9E3779B97F4A7C15) + position)
    x = (key + column * 0x9E3779B9) % 2**32
    x = (x ^ x >> 16) * 0x85EBCA6B % 2**32 ^ key >> 32
    x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
    x ^= x >> 16
    return ((x - (x >> 31 << 32)) >> 8) / 2**23


class HiddenLayer(nn.Module):
    def __init__(self, case: Case, number: int, inputs: int, outputs: int = 0) -> None:
        super().__init__()
        outputs = outputs or case.over_layers[number]
        norms = {"": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
        self._linear = nn.Linear(inputs, outputs, bias=case.normalization != "batch")
        self._norm = norms[case.normalization](outputs)
        # From 1 and 0, a weight or a bias that was left out would go unnoticed at first.
        for parameter in self._norm.parameters():
            parameter.data += 0.3 * torch.randn(outputs)
        self.number, self.rate, self.step = number, case.dropout, 0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = torch.relu(self._norm(self._linear(x)))
        if not self.training:
            return y
        self.step += 1
        draws = [
            [draw(col, DROPOUT_SEED, 7, self.step, self.number, row) for col in range(y.shape[1])]
            for row in range(len(y))
        ]
        return y * (torch.tensor(draws) >= 2 * self.rate - 1) / (1 - self.rate)


class ExtendedDcn(nn.Module):
    """DLRM_DCN, with the same tensor names, and every option of docs/reference/models.md."""

    def __init__(self, case: Case, sparse_arch: nn.Module) -> None:
        super().__init__()
        width = (len(case.table_rows) + 1) * case.embedding_dim
        inputs = (width, *case.over_layers[:-1])
        self.parallel = case.parallel
        self.sparse_arch = sparse_arch
        self.dense_arch = DenseArch(max(case.dense_features, 1), list(case.dense_layers))
        self.inter_arch = nn.Module()
        self.inter_arch.crossnet = (
            LowRankCrossNet(width, case.dcn_layers, case.dcn_rank)
            if case.dcn_rank
            else CrossNet(width, case.dcn_layers)
        )
        hidden = nn.Module()
        hidden._mlp = nn.Sequential(*(HiddenLayer(case, *pair) for pair in enumerate(inputs[:-1])))
        head = nn.Linear(inputs[-1] + width * case.parallel, case.over_layers[-1])
        self.over_arch = nn.Module()
        self.over_arch.model = nn.ModuleList([hidden, head])

    def forward(self, dense: torch.Tensor, features: KeyedJaggedTensor) -> torch.Tensor:
        x0 = self.dense_arch(dense if dense.shape[1] else dense.new_zeros(len(dense), 1))
        if features.keys():
            x0 = torch.cat([x0, self.sparse_arch(features).flatten(1)], dim=1)
        crossed = self.inter_arch.crossnet(x0)
        if hasattr(self.over_arch, "towers"):
            return self.over_arch(x0, crossed) if self.parallel else self.over_arch(crossed, None)
        hidden, head = self.over_arch.model
        if self.parallel:
            return head(torch.cat([crossed, hidden._mlp(x0)], dim=1))
        return head(hidden._mlp(crossed))
