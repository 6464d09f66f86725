"""Runs a command and measures its peak memory and CPU time from outside."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    stdout: str
    peak_bytes: int
    cpu_seconds: float


def python(module: str) -> list[str]:
    """The command that runs one of the benchmark's modules, given `environment_with`."""
    return [sys.executable, "-m", module]


def environment_with(added: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **added}
    paths = filter(None, [str(Path(__file__).parents[1]), environment.get("PYTHONPATH")])
    return environment | {"PYTHONPATH": os.pathsep.join(paths)}


def run(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Finished:
    """`environment` adds to this process's. Standard error is shown only on failure."""
    words = [str(word) for word in command]
    # A child's peak memory starts at its parent's, which is large here. GNU time is a small parent.
    time = shutil.which("time")
    with (
        tempfile.TemporaryFile("w+") as stderr,
        tempfile.NamedTemporaryFile("r") as peak,
        subprocess.Popen(
            [time, "-f", "%M", "-o", peak.name, *words] if time else words,
            env=environment_with(environment or {}),
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as child,
    ):
        assert child.stdout is not None
        stdout = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            stderr.seek(0)
            raise CommandError(
                f"{shlex.join(words)}\nended with status {child.returncode}:\n{stderr.read()}"
            )
        peak_kib = int(peak.read()) if time else usage.ru_maxrss
    return Finished(stdout, peak_kib * 1024, usage.ru_utime + usage.ru_stime)
