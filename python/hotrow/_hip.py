"""A build for AMD's cards shares its HIP runtime with PyTorch, whose wheels carry their own."""

import re
from pathlib import Path

from hotrow._native import Error


def require_one_hip_runtime() -> None:
    """One runtime knows neither the streams nor the memory of another."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    runtimes = sorted(set(re.findall(r" (/.*/libamdhip64[^/\n]*)$", maps, re.MULTILINE)))
    if len(runtimes) > 1:
        raise Error(
            f"PyTorch and hotrow have each loaded a HIP runtime: {' and '.join(runtimes)}. Import "
            "torch before hotrow, and build hotrow with the ROCm release that PyTorch is for."
        )
