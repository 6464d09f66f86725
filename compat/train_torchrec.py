#!/usr/bin/env python3
"""Stands in for TorchRec's train_torchrec.py. It becomes hotrow, so signals reach it."""

import os
import sys
from pathlib import Path

here = Path(__file__).resolve().parent
beside = here / ("../../bin/hotrow" if here.name == "hotrow" else "../build/hotrow")
hotrow = os.environ.get("HOTROW") or (str(beside) if beside.exists() else "hotrow")
try:
    os.execvp(hotrow, [hotrow, "train", "--preset", "nvt", *sys.argv[1:]])
except OSError as error:
    sys.exit(f"error: cannot run {hotrow}: {error.strerror}. Run `make`, or set HOTROW to it.")
