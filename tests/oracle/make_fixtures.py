"""Writes tests/fixtures/parity/*.safetensors: ten training steps of TorchRec for each case.

Run it in the benchmark's environment: .venv/bin/python tests/oracle/make_fixtures.py

A fixture holds "initial/NAME" and "final/NAME" for every parameter, and for each step s
"step{s}/" + dense, labels, offsets, ids, logits, loss and perhaps weights. Models beyond TorchRec's
classes add "trained/logits", their predictions for the first batch. The metadata key "case" is the
Case as JSON, plus "rounding_error" and "versions". Name cases as arguments to make only those.

The tests allow max|got - want| <= TOLERANCE * max|want| for each tensor. That is only fair where
float32 itself is well inside it, so each case takes the first seed, counting from 0, at which
PyTorch's float32 run is within MAX_ROUNDING_ERROR of its float64 run and training moves every
parameter tensor by MIN_MOVEMENT. Other seeds divide by a near-zero gradient, put a ReLU at its
kink, or have a dead layer.
"""

import copy
import json
import sys
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import torch
from cases import CASES, STEPS, Case, make_batches
from models import amplify_linear_layers, build_model, in_float64, saved_tensors
from safetensors.torch import save_file
from training import train

FIXTURES = Path(__file__).parent.parent / "fixtures" / "parity"
TOLERANCE = 1e-5
MAX_ROUNDING_ERROR = TOLERANCE / 5
MIN_MOVEMENT = TOLERANCE * 500
MAX_SEEDS = 200


@dataclass(frozen=True)
class Fixture:
    seed: int
    tensors: dict[str, torch.Tensor]
    rounding_error: float
    least_movement: float
    clipped_steps: int


def relative_error(got: torch.Tensor, want: torch.Tensor) -> float:
    error = (got.double() - want.double()).abs().max() / want.abs().max()
    return error.nan_to_num(nan=torch.inf).item()


def make_fixture(case: Case, seed: int) -> Fixture:
    batches = make_batches(case, seed)
    model = build_model(case, seed)
    amplify_linear_layers(model)
    initial = copy.deepcopy(saved_tensors(model))
    exact = train(in_float64(model), case, batches)
    run = train(model, case, batches)

    tensors = run.tensors | {f"initial/{name}": value for name, value in initial.items()}
    for step, batch in enumerate(batches):
        tensors |= {f"step{step}/{k}": v for k, v in asdict(batch).items() if v is not None}
    if not case.dense_features:
        del initial["dense_arch.model._mlp.0._linear.weight"]  # Its input is 0, so it cannot move.
    return Fixture(
        seed=seed,
        tensors=tensors,
        rounding_error=max(relative_error(run.tensors[k], v) for k, v in exact.tensors.items()),
        least_movement=min(relative_error(v, tensors[f"final/{k}"]) for k, v in initial.items()),
        clipped_steps=sum(norm > case.clip_grad_norm for norm in run.gradient_norms),
    )


def first_well_conditioned_fixture(case: Case) -> Fixture:
    for seed in range(MAX_SEEDS):
        fixture = make_fixture(case, seed)
        if fixture.rounding_error <= MAX_ROUNDING_ERROR and fixture.least_movement >= MIN_MOVEMENT:
            return fixture
    raise RuntimeError(f"no seed below {MAX_SEEDS} is well conditioned for {case}")


def main() -> None:
    torch.set_num_threads(1)  # Fixes the order of sums.
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "torchrec"))
    FIXTURES.mkdir(parents=True, exist_ok=True)
    print(
        f"{'case':20}{'seed':>5}{'rounding error':>16}{'least movement':>16}{'clipped steps':>15}"
    )
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        fixture = first_well_conditioned_fixture(case)
        print(
            f"{name:20}{fixture.seed:5}{fixture.rounding_error:16.1e}"
            f"{fixture.least_movement:16.1e}{fixture.clipped_steps:15}"
        )
        if case.clip_grad_norm:
            assert 0 < fixture.clipped_steps < STEPS, "some steps must clip and some must not"
        header = case.metadata() | {"rounding_error": fixture.rounding_error, "versions": versions}
        save_file(fixture.tensors, FIXTURES / f"{name}.safetensors", {"case": json.dumps(header)})


if __name__ == "__main__":
    main()
