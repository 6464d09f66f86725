"""Finds out what the host has, before any check."""

import re
import sys

from runner.processes import Command
from runner.session import Session
from runner.suite import programs

SECONDS = 15
VERSIONS = """
import importlib.metadata, os, platform
print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} CPUs")
print(*open("/proc/meminfo").readlines()[:3], sep="", end="")
print(*(f"{name}={value}" for name, value in os.environ.items() if "_VISIBLE_DEVICES" in name))
for package in ("numpy", "torch", "pytest"):
    print(package, *{found.version for found in importlib.metadata.distributions(name=package)})
"""


def survey(session: Session) -> None:
    session.processes.run(Command("host", [sys.executable, "-c", VERSIONS], most_seconds=SECONDS))
    if session.is_rehearsal:
        session.cards = 2
        return
    for tool, *options in session.platform.monitors:
        if path := session.platform.find(tool):
            session.processes.run(Command(tool, [path, *options], most_seconds=SECONDS))
            break
    # The runtime counts, so that each vendor's variables for visible devices are honoured.
    words = [programs()[0], "--gtest_filter=RealGpus.AreVisible"]
    finished = session.run_ours(Command("gpus", words, most_seconds=SECONDS))
    found = re.search(r"Visible GPUs: (\d+)(.*)", finished.output)
    session.cards = int(found[1]) if found else 1
    session.report(finished, found[1] + found[2] if found else "")
