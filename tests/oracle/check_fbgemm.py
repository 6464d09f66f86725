"""Checks that FBGEMM's fused table optimisers reproduce the committed fixtures.

The fixtures come from torch.optim, while TorchRec's trainer updates its tables inside FBGEMM's
backward kernel. Run it in the benchmark's environment:
.venv/bin/python tests/oracle/check_fbgemm.py
"""

import sys
from dataclasses import fields

import torch
from cases import CASES, STEPS, Batch, Case
from make_fixtures import FIXTURES, TOLERANCE, relative_error
from models import build_model, table_configs
from safetensors.torch import load_file
from torchrec.modules.fused_embedding_modules import FusedEmbeddingBagCollection
from training import OPTIMIZERS, optimizer_options, train

# Fused tables have no gradient to clip. Adam and rate schedules are left to torch.optim.
FUSABLE_CASES = ("original_sgd", "original_adagrad", "dcn_adagrad", "mean_bags", "rowwise_adagrad")


def fused_error(case: Case, fixture: dict[str, torch.Tensor]) -> float:
    model = build_model(case, seed=0)
    # The fused collection mislabels its outputs unless tables of one pooling are adjacent.
    configs = sorted(table_configs(case), key=lambda config: config.pooling.value)
    model.sparse_arch.embedding_bag_collection = FusedEmbeddingBagCollection(
        configs, OPTIMIZERS[case.optimizer][0], optimizer_options(case)
    )
    model.load_state_dict({name: fixture[f"initial/{name}"] for name in model.state_dict()})
    batches = [
        Batch(*(fixture.get(f"step{step}/{field.name}") for field in fields(Batch)))
        for step in range(STEPS)
    ]
    # The loop's own table optimiser finds no gradients, so it changes nothing.
    run = train(model, case, batches)
    assert all(table.grad is None for table in model.sparse_arch.parameters())
    return max(relative_error(got, fixture[name]) for name, got in run.tensors.items())


def main() -> None:
    errors = {
        name: fused_error(CASES[name], load_file(FIXTURES / f"{name}.safetensors"))
        for name in FUSABLE_CASES
    }
    for name, error in errors.items():
        print(f"{name:20}{error:10.1e}")
    if max(errors.values()) > TOLERANCE:
        sys.exit(f"FBGEMM differs from a fixture by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
