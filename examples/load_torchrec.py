"""Builds TorchRec's model from a file of `hotrow export`, and loads it: `model = load(path)`.

Copy this beside your own code. docs/guides/export.md says what the model takes.
"""

import json
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor, PoolingType
from torchrec.models import dlrm
from torchrec.modules.crossnet import CrossNet
from torchrec.modules.mlp import MLP, Perceptron


def load(path: str | Path) -> dlrm.DLRM:
    with safe_open(path, "pt") as file:
        saved = json.loads(file.metadata()["torchrec"])
    tables = [
        EmbeddingBagConfig(
            name=table["name"],
            feature_names=[table["feature"]],
            num_embeddings=table["num_embeddings"],
            embedding_dim=table["embedding_dim"],
            pooling=PoolingType[table["pooling"].upper()],
        )
        for table in saved["tables"]
    ]
    arguments = saved["arguments"]
    is_full_rank = arguments.get("dcn_low_rank_dim") == 0
    if is_full_rank:
        arguments["dcn_low_rank_dim"] = 1
    # On the meta device the tables take no memory until the file's own are assigned.
    bags = EmbeddingBagCollection(tables, device=torch.device("meta"))
    model = getattr(dlrm, saved["class"])(bags, **arguments)

    # The rest of the options are not arguments of TorchRec's model classes.
    width = (len(tables) + 1) * tables[0].embedding_dim
    if is_full_rank:
        model.inter_arch.crossnet = CrossNet(width, arguments["dcn_num_layers"])
    if saved["normalization"] != "none":
        for layer in model.over_arch.model[0]._mlp:
            normalize(layer, saved["normalization"])
    is_parallel = saved["dcn_structure"] == "parallel"
    if towers := saved.get("towers"):
        model.over_arch = Towers(model.over_arch.model[0]._mlp, towers, saved["normalization"])
    if is_parallel:
        make_parallel(model, width)

    model.load_state_dict(load_file(path), assign=True)
    return model.eval()


def normalize(perceptron: Perceptron, kind: str) -> None:
    norm = nn.BatchNorm1d if kind == "batch" else nn.LayerNorm
    perceptron._norm = norm(perceptron._linear.out_features)
    perceptron._linear.register_forward_hook(lambda _, __, output: perceptron._norm(output))
    if kind == "batch":
        perceptron._linear.bias = None


class Towers(nn.Module):
    """Several labels share the hidden layers but the last, and each has its own head."""

    def __init__(self, layers: nn.Sequential, outputs: list[int], normalization: str) -> None:
        super().__init__()
        shared = list(layers)
        last: Any = shared.pop()
        inputs, width = last._linear.in_features, last._linear.out_features
        self.model = nn.Sequential(nn.Sequential(OrderedDict(_mlp=nn.Sequential(*shared))))
        self.towers = nn.ModuleList(
            nn.Sequential(MLP(inputs, [width]), nn.Linear(width, count)) for count in outputs
        )
        self.outputs = sum(outputs)
        for layer in list(self.towers.modules()):
            if isinstance(layer, Perceptron) and normalization != "none":
                normalize(layer, normalization)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shared = self.model(x)
        return torch.cat([tower(shared) for tower in self.towers], dim=1)


def make_parallel(model: dlrm.DLRM, width: int) -> None:
    top = model.over_arch
    if isinstance(top, Towers):
        top.beside = nn.Linear(width, top.outputs, bias=False)
    else:
        top.model[1] = nn.Linear(width + top.model[1].in_features, top.model[1].out_features)

    def forward(dense_features: torch.Tensor, sparse_features: KeyedJaggedTensor) -> Any:
        dense = model.dense_arch(dense_features)
        x0 = torch.cat([dense, model.sparse_arch(sparse_features).flatten(1)], dim=1)
        crossed = model.inter_arch.crossnet(x0)
        if isinstance(top, Towers):
            return top(x0) + top.get_submodule("beside")(crossed)
        hidden, head = top.model
        return head(torch.cat([crossed, hidden(x0)], dim=1))

    model.forward = forward
