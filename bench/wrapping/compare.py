"""Compares a PyTorch model under hotrow.torch.accelerate with the same model plain."""

import json
import math
import sys
from pathlib import Path

from harness import process
from harness.results import Comparison, Rate, WrappedRepeat
from harness.trainers import peer_environment

STEPS = {"wrapped": 300, "sparse": 300, "dense": 10}


def compare_wrapped(package_dir: Path, threads: int, repeats: int) -> Comparison[WrappedRepeat]:
    def train(mode: str) -> Rate:
        script = [*process.python("wrapping.click_model"), mode]
        command = [*script, "--steps", STEPS[mode], "--threads", threads]
        variables = peer_environment() | {"PYTHONPATH": str(package_dir)}
        return Rate(**json.loads(process.run(command, variables).stdout))

    comparison = Comparison[WrappedRepeat]("26 tables", "fp32", [])
    for number in range(1, repeats + 1):
        repeat = WrappedRepeat(
            sparse=train("sparse"), wrapped=train("wrapped"), dense=train("dense")
        )
        if not math.isclose(repeat.wrapped.loss, repeat.sparse.loss, rel_tol=0.02):
            raise process.CommandError(
                f"Wrapping changed the loss {repeat.sparse.loss} to {repeat.wrapped.loss}."
            )
        comparison.repeats.append(repeat)
        print(
            f"wrapped, repeat {number} of {repeats}: {repeat.wrapped.samples_per_second:,.0f}, "
            f"sparse {repeat.sparse.samples_per_second:,.0f} samples/s",
            file=sys.stderr,
        )
    return comparison
