"""Starts a bundle's `run`, with this Python as the host's, and reads its table."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).parents[2] / "build"
ROW = re.compile(r"(?m)^(\S+) +(passed|skipped|FAILED|TIMED OUT|NO TIME) +\d+s *(.*)$")


@dataclass
class Run:
    status: int
    output: str
    results: Path

    @property
    def outcomes(self):
        return {name: outcome for name, outcome, _ in ROW.findall(self.output)}

    @property
    def details(self):
        return {name: detail for name, _, detail in ROW.findall(self.output)}

    def log(self, name):
        return (self.results / f"{name}.log").read_text()


def start(bundle, folder, *arguments, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # Any GPU that this machine has is hidden.
    hidden = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1", "CRITEO_DIR": ""}
    environment = {**os.environ, "PATH": path, "OMP_WAIT_POLICY": "passive", **hidden, **variables}
    return subprocess.Popen(
        [bundle / "run", *arguments],
        cwd=folder,
        env={name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, folder):
    output, _ = process.communicate()
    return Run(process.returncode, output, folder / "gpu-results")


def run_bundle(bundle, folder, *arguments, **variables):
    return finish(start(bundle, folder, *arguments, **variables), folder)
