"""TorchRec's own model classes, built from a case."""

import copy

import torch
from cases import Batch, Case
from deepfm import DeepFm
from extended import ExtendedDcn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor, PoolingType
from torchrec.models.dlrm import DLRM, DLRM_DCN, DLRM_Projection, SparseArch
from towers import Towers


def feature_names(case: Case) -> list[str]:
    return [f"cat_{i}" for i in range(len(case.table_rows))]


def table_configs(case: Case) -> list[EmbeddingBagConfig]:
    return [
        EmbeddingBagConfig(
            name=f"t_{feature}",
            feature_names=[feature],
            num_embeddings=rows,
            embedding_dim=case.embedding_dim,
            pooling=PoolingType[pooling.upper()],
        )
        for feature, rows, pooling in zip(
            feature_names(case), case.table_rows, case.pooling, strict=True
        )
    ]


def sparse_features(case: Case, batch: Batch) -> KeyedJaggedTensor:
    return KeyedJaggedTensor(keys=feature_names(case), values=batch.ids, offsets=batch.offsets)


def build_model(case: Case, seed: int) -> DLRM | ExtendedDcn | DeepFm:
    torch.manual_seed(seed)
    if case.interaction == "deepfm":
        return DeepFm(case)
    if not case.table_rows:
        return ExtendedDcn(case, torch.nn.Module())
    tables = EmbeddingBagCollection(table_configs(case))
    if not case.fits_torchrec():
        model = ExtendedDcn(case, SparseArch(tables))
        if case.multi_task:
            model.over_arch = Towers(case, (len(case.table_rows) + 1) * case.embedding_dim)
        return model
    shared = (
        tables,
        case.dense_features,
        list(case.dense_layers),
        list(case.over_layers),
    )
    match case.interaction:
        case "original":
            return DLRM(*shared)
        case "dcn":
            return DLRM_DCN(*shared, case.dcn_layers, case.dcn_rank)
        case "projection":
            return DLRM_Projection(*shared, list(case.branch1_layers), list(case.branch2_layers))
    raise ValueError(f"unknown interaction '{case.interaction}'")


def saved_tensors(model: DLRM) -> dict[str, torch.Tensor]:
    tensors = model.state_dict().items()
    return {name: value for name, value in tensors if not name.endswith("num_batches_tracked")}


def amplify_linear_layers(model: DLRM) -> None:
    """At TorchRec's initial scale, gradients fade so fast that ten steps barely move a table."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.weight.data *= 2


def in_float64(model: DLRM) -> DLRM:
    twin = copy.deepcopy(model).double()
    bags = [bag for bag in twin.modules() if isinstance(bag, torch.nn.EmbeddingBag)]

    # EmbeddingBagCollection rounds what it pools to float32, so call its bags directly.
    def pool(features: KeyedJaggedTensor) -> torch.Tensor:
        jagged = features.to_dict().values()
        pooled = [bag(ids.values(), ids.offsets()) for bag, ids in zip(bags, jagged, strict=True)]
        return torch.stack(pooled, dim=1)

    twin.sparse_arch.forward = pool
    return twin
