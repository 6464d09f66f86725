#!/usr/bin/env python3
"""Stands in for TorchRec's dlrm_main.py. It becomes hotrow, so a launcher's signals reach it."""

import os
import sys
from pathlib import Path

built = Path(__file__).resolve().parents[1] / "build" / "hotrow"
hotrow = os.environ.get("HOTROW") or (str(built) if built.exists() else "hotrow")
try:
    os.execvp(hotrow, [hotrow, "train", "--preset", "mlperf", *sys.argv[1:]])
except OSError as error:
    sys.exit(f"error: cannot run {hotrow}: {error.strerror}. Run `make`, or set HOTROW to it.")
