"""Computes the id statistics that an exported model takes after its numbers.

    statistics = IdStatistics("model.safetensors.statistics.safetensors")
    dense = [*numbers, *statistics.inputs({"user_id": 7, "city": "Oslo"})]

A model that is exported as ONNX with its columns as inputs does this itself.
docs/reference/model-format.md
has the formulas.
"""

import json
import math
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

from safetensors import safe_open

MISSING_SLOT, UNKNOWN_SLOT, FIRST_SLOT = 0, 1, 2
FIRST_BUCKET_ID = -(2**63) + 1
UNIT = 2**-20
Value = int | str | None


def bucket_id(edges: list[float], number: float) -> int:
    """What to give for a column whose role is "number". `edges` are in the model's columns."""
    return FIRST_BUCKET_ID + sum(edge <= number for edge in edges)


class IdStatistics:
    def __init__(self, path: str | Path) -> None:
        with safe_open(path, "np") as file:
            self._plan = json.loads(file.metadata()["statistics"])
            self._tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        statistics = self._plan["statistics"]
        self.features = {key["feature"] for one in statistics for key in one["keys"]}
        self._slots = {feature: self._slots_of(feature) for feature in self.features}
        self._pairs = [
            {key: slot for slot, key in enumerate(self._tensors[f"pairs.{i}"].tolist(), FIRST_SLOT)}
            for i in range(len(statistics))
        ]

    def inputs(self, row: Mapping[str, Value]) -> list[float]:
        """`row` has each of `features`: a whole number, a text, or None if it is missing."""
        found: dict[tuple[str, ...], int] = {}
        inputs = []
        for number, statistic in enumerate(self._plan["statistics"]):
            names = tuple(key["feature"] for key in statistic["keys"])
            slots = [self._slots[name].get(row[name], UNKNOWN_SLOT) for name in names]
            slot = slots[0]
            if len(names) > 1:
                before = found[names[:-1]] if len(names) > 2 else slot
                slot = self._pairs[number].get(before << 32 | slots[-1], UNKNOWN_SLOT)
            found[names] = slot
            inputs += self._inputs_of(statistic, self._tensors[f"totals.{number}"][slot].tolist())
        return inputs

    def _slots_of(self, feature: str) -> dict[Value, int]:
        values = self._tensors[f"ids.{feature}.values"].tolist()
        if f"ids.{feature}.ends" in self._tensors:
            text = self._tensors[f"ids.{feature}.bytes"].tobytes()
            spans = pairwise([0, *self._tensors[f"ids.{feature}.ends"].tolist()])
            values = [text[a:b].decode() or id_ for (a, b), id_ in zip(spans, values, strict=True)]
        return {None: MISSING_SLOT} | {value: slot for slot, value in enumerate(values, FIRST_SLOT)}

    def _inputs_of(self, statistic: Mapping[str, float], totals: list[int]) -> list[float]:
        if totals[0] < self._plan["least_count"]:
            totals = [0] * len(totals)
        inputs = [math.log1p(totals[0]) - statistic["count_center"]]
        for target, weight, total in zip(
            self._plan["targets"], totals[1::2], totals[2::2], strict=True
        ):
            prior = target["prior"]
            gain = UNIT * (total - weight * prior) / (UNIT * weight + statistic["smoothing"])
            if target["is_rate"]:
                inputs.append(math.log((prior + gain) / (1 - prior - gain) * (1 - prior) / prior))
            else:
                inputs.append(math.asinh(2 * gain / target["deviation"]))
        return inputs
