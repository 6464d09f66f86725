"""The bundle's own files, and the tools that each kind of GPU has."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[1]
HOTROW = BUNDLE / "bin/hotrow"
WITH_LIBRARIES = BUNDLE / "with_libraries"


class UnavailableError(Exception):
    """A check cannot be made on this host, for a reason that is no fault of hotrow's."""


@dataclass(frozen=True)
class Platform:
    name: str
    device: str  # For --device.
    test_setup: str  # The last part of the names of its tests.
    # Commands that describe the cards. The first that the host has is run.
    monitors: tuple[tuple[str, ...], ...] = ()
    sanitizer: str | None = None
    profiler: str | None = None
    tool_folder: str = ""  # Searched after PATH.

    def find(self, tool: str) -> str | None:
        return shutil.which(tool) or shutil.which(tool, path=self.tool_folder)

    def require(self, tool: str | None, purpose: str) -> str:
        if tool is None:
            raise UnavailableError(f"{self.name} has no {purpose}")
        path = self.find(tool)
        if path is None:
            raise UnavailableError(f"{tool} is neither on PATH nor in {self.tool_folder}")
        return path


PLATFORMS = {
    "cuda": Platform(
        name="CUDA",
        device="cuda",
        test_setup="cuda",
        monitors=(("nvidia-smi",),),
        sanitizer="compute-sanitizer",
        profiler="ncu",
        tool_folder=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin",
    ),
    "rocm": Platform(
        name="ROCm",
        device="cuda",
        test_setup="cuda",
        monitors=(("amd-smi", "static"), ("rocm-smi", "--showproductname", "--showdriverversion")),
        profiler="rocprofv3",
        tool_folder=f"{os.environ.get('ROCM_PATH', '/opt/rocm')}/bin",
    ),
}
REHEARSAL = Platform(name="a rehearsal on the CPU", device="cpu", test_setup="cpu_3_threads")


def build_fact(name: str) -> str:
    return str(json.loads((BUNDLE / "build.json").read_text())[name])
