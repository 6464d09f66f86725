"""Compares hotrow's predictions with ONNX Runtime's, on the same model after export."""

import json
import math
import sys
from pathlib import Path

from harness import process
from harness.results import Comparison, PredictRepeat, Scoring
from harness.trainers import Hotrow, flags, model_flags
from harness.workloads import SMALL

ROWS = 100 * SMALL.batch_size


def compare_predicting(
    hotrow: Hotrow, scratch: Path, repeats: int
) -> tuple[Comparison[PredictRepeat], str]:
    """Also returns the name of the hardware."""
    data, run, exported = scratch / "rows.tsv", scratch / "run", scratch / "model.onnx"
    device = hotrow.device_flags("fp32")
    process.run([hotrow.binary, "generate", data, *flags(rows=ROWS)])
    files = flags(train_data=data, output_dir=run)
    process.run([hotrow.binary, "train", *model_flags(SMALL), *device, *files])
    process.run([hotrow.binary, "export", run, *flags(output=exported)])
    peer = flags(model=exported, data=data, batch_size=SMALL.batch_size, threads=hotrow.threads)

    def score(*command: object) -> Scoring:
        return Scoring(**json.loads(process.run(command).stdout))

    comparison = Comparison[PredictRepeat](SMALL.name, "fp32", [])
    for number in range(1, repeats + 1):
        ours = score(hotrow.binary.with_name("predict_rate"), run, data, SMALL.batch_size, *device)
        theirs = score(*process.python("predicting.peer"), *peer)
        if not math.isclose(ours.mean_score, theirs.mean_score, rel_tol=1e-5):
            raise process.CommandError(f"The scores differ: {ours} and {theirs}.")
        comparison.repeats.append(PredictRepeat(ours, theirs))
        print(
            f"predicting, repeat {number} of {repeats}: hotrow {ours.rows_per_second:,.0f}, peer "
            f"{theirs.rows_per_second:,.0f} rows/s",
            file=sys.stderr,
        )
    return comparison, json.loads((run / "summary.json").read_text())["hardware"]
