"""Measures the server beside its peer. Each function yields the lines of its report."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from harness.process import CommandError, python, run
from harness.report import verdict
from harness.trainers import flags

from serving.impressions import DAY, ITEM_COLUMNS, LABEL
from serving.server import Server, serving
from serving.soak import Soak, point

CANDIDATES = 500
SECONDS = 5
PAUSE_MILLISECONDS = 4
DEVICE = flags(device="cpu", precision="fp32", threads=1)
PEER_VARIABLES = {"ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Load:
    rate: float
    median: float
    p99: float
    errors: int


def on_core(place: int) -> list[object]:
    return ["taskset", "--cpu-list", sorted(os.sched_getaffinity(0))[place]]


def load(server: Server, bodies: Path, connections: int, pause: int = 0) -> Load:
    script = Path(__file__).with_name("load.lua")
    options = ["-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", script]
    address = f"http://127.0.0.1:{server.port}/predict"
    said = run([*on_core(-1), "wrk", *options, address, "--", bodies, pause]).stdout
    measured = Load(**json.loads(said.splitlines()[-1]))
    if measured.errors > 0:
        raise CommandError(f"Some requests failed:\n{said}")
    return measured


class Serving:
    """A ranker with no tuning flags, and its update by the last day but one."""

    def __init__(self, binary: Path, log: pd.DataFrame, scratch: Path, repeats: int) -> None:
        self.binary, self.scratch, self.repeats = binary, scratch, repeats
        *_, yesterday, today = sorted(log[DAY].unique())
        self.first, self.model = scratch / "first", scratch / "updated"
        for rows, output, own in (
            (log[DAY] < yesterday, self.first, flags(label=LABEL)),
            (log[DAY] == yesterday, self.model, flags(init_from=self.first)),
        ):
            log[rows].to_parquet(scratch / "rows.parquet", index=False)
            files = flags(train_data=scratch / "rows.parquet", output_dir=output)
            run([binary, "train", *files, *own, *flags(device="cpu", precision="fp32")])
        run([binary, "export", self.model, *flags(output=scratch / "model.onnx")])

        asked = log[log[DAY] == today].drop(columns=LABEL).sample(frac=1, random_state=0)
        if "upload_dt" in asked and not pd.api.types.is_numeric_dtype(asked["upload_dt"]):
            # ONNX takes a time as a number.
            asked["upload_dt"] = pd.to_datetime(asked["upload_dt"]).dt.as_unit("s").astype("int64")
        of_items = ITEM_COLUMNS.split()
        rows = json.loads(asked[:1000].to_json(orient="records"))
        items = json.loads(asked.drop_duplicates("video_id")[of_items].to_json(orient="records"))
        self.single = [{"rows": [row]} for row in rows]
        self.many = [
            {
                "context": {name: value for name, value in row.items() if name not in of_items},
                "rows": items[10 * number :][:CANDIDATES],
            }
            for number, row in enumerate(rows[:20])
        ]

    def command(self, model: Path) -> list[object]:
        return [self.binary, "serve", *flags(model=model, port=0), *DEVICE]

    def rates(self) -> Iterator[str]:
        peer = [*on_core(0), *python("serving.peer"), self.scratch / "model.onnx"]
        bodies = self.scratch / "bodies.jsonl"
        with (
            serving([*on_core(0), *self.command(self.model)]) as ours,
            serving(peer, PEER_VARIABLES) as theirs,
        ):
            for title, requests, connections, least in (
                ("One row", self.single, 32, 10),
                (f"One user and {CANDIDATES} candidates", self.many, 4, 4),
            ):
                for request in requests[:20]:
                    a, b = (each.ask("/predict", request).json() for each in (ours, theirs))
                    if not np.allclose(a["scores"][LABEL], b["scores"][LABEL], 0, 1e-5):
                        raise CommandError(f"The scores differ: {a} and {b}.")
                bodies.write_text("".join(json.dumps(request) + "\n" for request in requests))
                pairs = [
                    (load(ours, bodies, connections).rate, load(theirs, bodies, connections).rate)
                    for _ in range(self.repeats)
                ]
                rate, peer_rate = map(median, zip(*pairs, strict=True))
                ratio = median(a / b for a, b in pairs)
                yield (
                    f"{title}: {rate:,.0f} requests/s, and the peer {peer_rate:,.0f}: {ratio:.1f} "
                    f"times; target {least}: {verdict(ratio >= least)}"
                )
                if requests is self.single:
                    yield from self.latency(ours, bodies, rate)

    def latency(self, server: Server, bodies: Path, full_rate: float) -> Iterator[str]:
        """wrk has no fixed rate, so clients that pause are added until they make half the load.

        Its pauses end on whole milliseconds, which bunches the requests. A lone client that does
        not pause never queues. It makes less than half the load, so it is shown and not judged.
        """
        tried = load(server, bodies, 16, PAUSE_MILLISECONDS)
        clients = round(16 * full_rate / 2 / tried.rate)
        for title, how in (("in bursts", (clients, PAUSE_MILLISECONDS)), ("one by one", (1, 0))):
            runs = [load(server, bodies, *how) for _ in range(self.repeats)]
            half = sorted(runs, key=lambda one: one.p99)[len(runs) // 2]
            judged = f"; target 1 ms: {verdict(half.p99 < 1e-3)}" if how[1] > 0 else ""
            yield (
                f"One row at {half.rate / full_rate:.0%} of that load, {title}: median "
                f"{1e3 * half.median:.2f} ms, p99 {1e3 * half.p99:.2f} ms{judged}"
            )

    def python_calls(self) -> Iterator[str]:
        request = self.scratch / "request.json"
        request.write_text(json.dumps(self.many[0]))
        command = [*on_core(0), *python("serving.python_calls"), self.model, request]
        said = run(command, {"PYTHONPATH": str(self.binary.parent / "python")}).stdout
        seconds = json.loads(said)
        for name, own in seconds.items():
            kind = name.partition(",")[0]
            ratio, least = seconds[f"{kind}, through Arrow"] / own, 10 if kind == "one row" else 3
            judged = f", {ratio:.1f} times as fast; target {least}: {verdict(ratio >= least)}"
            yield f"Python, {name}: {1e3 * own:.3f} ms{'' if 'Arrow' in name else judged}"

    def soak(self, seconds: int) -> Iterator[str]:
        link, models = self.scratch / "live", [self.first / "model", self.model / "model"]
        point(link, models[0])
        with serving(self.command(link)) as server:
            soaked = Soak(server, link, models, self.single[:50] + self.many[:5]).run(seconds)
        fifth = max(len(soaked.resident_bytes) // 5, 1)
        early = median(soaked.resident_bytes[fifth : 2 * fifth] or soaked.resident_bytes)
        late = median(soaked.resident_bytes[-fifth:])
        is_met = not soaked.failures and late < 1.05 * early and soaked.slowest_switch < 2
        yield (
            f"Soak of {seconds} s: {len(soaked.failures)} of {soaked.answered:,} valid requests "
            f"failed, beside {soaked.rough_clients:,} slow or dropped ones, {soaked.switches} "
            f"switches of up to {soaked.slowest_switch:.2f} s and {soaked.damaged_models} damaged "
            f"models. Memory was {early / 2**20:.0f} MiB in the second fifth and "
            f"{late / 2**20:.0f} MiB in the last: {verdict(is_met)}"
        )
        yield from soaked.failures[:5]
