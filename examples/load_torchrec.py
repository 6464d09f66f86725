"""Builds TorchRec's model from a file of `hotrow export`, and loads it: `model = load(path)`.

Copy this beside your own code. docs/export.md says what the model takes.
"""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor, PoolingType
from torchrec.models import dlrm
from torchrec.modules.crossnet import CrossNet
from torchrec.modules.mlp import Perceptron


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
    if saved["dcn_structure"] == "parallel":
        make_parallel(model, width)

    model.load_state_dict(load_file(path), assign=True)
    return model.eval()


def normalize(perceptron: Perceptron, kind: str) -> None:
    norm = nn.BatchNorm1d if kind == "batch" else nn.LayerNorm
    perceptron._norm = norm(perceptron._linear.out_features)
    perceptron._linear.register_forward_hook(lambda _, __, output: perceptron._norm(output))
    if kind == "batch":
        perceptron._linear.bias = None


def make_parallel(model: dlrm.DLRM, width: int) -> None:
    hidden, head = model.over_arch.model
    model.over_arch.model[1] = head = nn.Linear(width + head.in_features, head.out_features)

    def forward(dense_features: torch.Tensor, sparse_features: KeyedJaggedTensor) -> torch.Tensor:
        dense = model.dense_arch(dense_features)
        x0 = torch.cat([dense, model.sparse_arch(sparse_features).flatten(1)], dim=1)
        logits: torch.Tensor = head(torch.cat([model.inter_arch.crossnet(x0), hidden(x0)], dim=1))
        return logits

    model.forward = forward
