"""Starts `hotrow serve`, and turns a table into its requests."""

import time
from datetime import datetime

from prometheus_client.parser import text_string_to_metric_families
from serving.server import serving
from tables import HOTROW, cell_text, clicks


def served(model, options="", environment=None):
    device = [
        "--device=cpu",
        "--precision=fp32",
        *([] if "--threads" in options else ["--threads=2"]),
    ]
    return serving(
        [HOTROW, "serve", "--model", model, "--port=0", *device, *options.split()], environment
    )


def as_rows(table):
    return [
        {
            name: cell_text(value) if isinstance(value, datetime) else value
            for name, value in zip(table, row, strict=True)
        }
        for row in zip(*table.values(), strict=True)
    ]


def metrics_of(server):
    """By the name and then the labels' values, in the order of the labels' names."""
    return {
        (sample.name, *(sample.labels[key] for key in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(server.ask("/metrics").body.decode())
        for sample in family.samples
    }


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


ROWS = as_rows(clicks(1100, seed=1, first_user=10))
