"""No name or value in a user's files, and no path, can act on the terminal or forge a line."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from running import hotrow

CONTROLS = "\x1b[2J\x1b]0;title\x07\r\b\x7f\x9b\u202e"
HOSTILE = f"{CONTROLS}\nforged"


def test_names_and_values_stay_text(tmp_path):
    def said(line, *words, status=0):
        text = hotrow(tmp_path, line, *words, status=status)
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|\nforged", text), ascii(text)
        return text

    rng = np.random.default_rng(0)
    columns = {
        f"number{HOSTILE}": rng.normal(size=300),
        f"word{HOSTILE}": rng.choice([f"a{HOSTILE}", "b"], 300),
        f"constant{HOSTILE}": [HOSTILE] * 300,
        f"yes{HOSTILE}": rng.integers(2, size=300),
        f"no{HOSTILE}": rng.integers(2, size=300),
    }
    number, word, _, *labels = columns
    data, run = f"data{CONTROLS}.parquet", f"run{CONTROLS}"
    pq.write_table(pa.table(columns), tmp_path / data)
    training = ["--train_data", data, "--label", ",".join(labels), "--epochs", "1"]

    assert r"number\x1b[2J" in said("plan", *training)
    assert json.loads(said("plan --json", *training))["tables"][0]["feature"] == number
    for ranks in (1, 2):
        line = f"train --print_sharding_plan --log_params --overwrite --nproc_per_node {ranks}"
        said(line, *training, "--output_dir", run)
    said("export --output m.onnx", run)
    said("export --output m.safetensors", run)
    said("report", run)
    said("eval --model", run, "--data", data)

    def predict(changed, status):
        pq.write_table(pa.table(changed), tmp_path / data)
        said("predict --output s.csv --overwrite --model", run, "--data", data, status=status)

    predict(columns | {word: [f"new{HOSTILE}"] * 300}, 0)
    predict(columns | {number: [HOSTILE] * 300}, 1)
    predict({number: columns[number]}, 1)
    said("train --train_data", f"absent{CONTROLS}", status=1)
    said("train", f"--unknown{CONTROLS}", status=2)
