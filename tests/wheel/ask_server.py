"""Runs in the user's environment: the server, Python and `predict` give one score."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import hotrow
import numpy as np
import pandas as pd

rows = pd.read_csv("today.csv", nrows=5).drop(columns="bought")
wanted = pd.read_parquet("scores.parquet").bought[:5]
model = hotrow.load("updated")
np.testing.assert_allclose(model.predict_proba(rows)[:, 1], wanted, rtol=1e-4)

# This error is thrown in Arrow's C++ runtime, and caught in hotrow's own.
Path("cut.parquet").write_bytes(Path("scores.parquet").read_bytes()[:999])
with np.testing.assert_raises_regex(hotrow.Error, "cut.parquet"):
    model.predict_proba("cut.parquet")

command = ["hotrow", "serve", "--model", "updated", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        found = (re.search(r"http://127.0.0.1:\d+", line) for line in server.stdout)
        body = json.dumps({"rows": rows.to_dict("records")}).encode()
        answer = json.load(urllib.request.urlopen(next(filter(None, found))[0] + "/predict", body))
    finally:
        server.terminate()
np.testing.assert_allclose(answer["scores"]["bought"], wanted, rtol=1e-4)
