"""An update and the server on the device, against the CPU."""

import csv
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness.trainers import flags
from serving.server import serving

from runner.host import HOTROW, WITH_LIBRARIES
from runner.processes import Command, Outcome
from runner.session import Session

ROWS = 2000
# Of a probability. An update has a few dozen steps in which rounding can grow.
MOST_UPDATE_GAP, MOST_SERVED_GAP = 0.02, 1e-4


def write_day(path: Path, day: int) -> list[dict[str, int]]:
    dice = random.Random(day)
    rows = []
    for row in range(ROWS):
        user, item = dice.randrange(50), 10 * day + dice.randrange(30)
        clicked = int(dice.random() < 0.1 + 0.4 * (user % 2) + 0.4 * (item % 2))
        rows.append({"at": day * ROWS + row, "user_id": user, "item_id": item, "label": clicked})
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return rows


def service(session: Session) -> None:
    scratch, device = session.scratch, session.platform.device
    write_day(scratch / "monday.csv", 0)
    rows = write_day(scratch / "tuesday.csv", 1)

    def run(name: str, command: str, **options: object) -> None:
        session.require(
            Command(
                f"service-{name}",
                [HOTROW, command, *flags(precision="fp32", **options)],
                most_seconds=60,
            )
        )

    def report(name: str, started: float, gap: float, limit: float) -> None:
        outcome = Outcome.PASSED if gap <= limit else Outcome.FAILED
        detail = f"scores differ by {gap:.1e} (limit {limit})"
        session.table.add(f"service-{name}", outcome, time.monotonic() - started, detail)

    started = time.monotonic()
    first = {"time_column": "at", "features": "user_id,item_id", "epochs": 2, "device": "cpu"}
    run("first", "train", train_data=scratch / "monday.csv", output_dir=scratch / "monday", **first)
    scores = {}
    for name, own in (("cpu", "cpu"), ("device", device)):
        today, model, output = scratch / "tuesday.csv", scratch / name, scratch / f"{name}.csv"
        update = {"init_from": scratch / "monday", "forget_after": 1, "epochs": 1, "device": own}
        run(f"update-{name}", "train", train_data=today, output_dir=model, **update)
        run(f"predict-{name}", "predict", model=model, data=today, output=output, device="cpu")
        scores[name] = np.loadtxt(output, skiprows=1)
    report("update", started, np.abs(scores["device"] - scores["cpu"]).max(), MOST_UPDATE_GAP)

    started = time.monotonic()
    options = flags(model=scratch / "cpu", port=0, device=device, precision="fp32", max_wait=60)
    with (
        serving([WITH_LIBRARIES, HOTROW, "serve", *options]) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        requests = [{"rows": rows[at : at + 40]} for at in range(0, ROWS, 40)]
        answers = pool.map(lambda request: server.ask("/predict", request).json(), requests)
        served = np.concatenate([answer["scores"]["label"] for answer in answers])
    report("server", started, np.abs(served - scores["cpu"]).max(), MOST_SERVED_GAP)
