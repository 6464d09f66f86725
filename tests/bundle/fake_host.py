"""Stands in for a GPU host's programs, by the name that it is started under."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

NAME, *ARGUMENTS = sys.argv[1:]
STEP = [
    "void hotrow::cuda::<unnamed>::run_threads<hotrow::cuda::ScalarKernel<hotrow::BeginStep>>"
    "(hotrow::cuda::Grid, T1)",
    "nvjet_tst_128x256",
    "void hotrow::cuda::<unnamed>::run_threads<hotrow::cuda::RowKernel<float, 4>>"
    "(hotrow::cuda::Grid, T1)",
]
# Five trials of a product come first. Launch i takes i microseconds.
LAUNCHES = list(enumerate(["nvjet_trial"] * 5 + STEP * 6))


def value_of(option):
    return next(word.partition("=")[2] for word in ARGUMENTS if word.startswith(f"{option}="))


def after(option):
    return ARGUMENTS[ARGUMENTS.index(option) + 1]


def gpu_test():
    """A test does what its name says."""
    if "--gtest_list_tests" in ARGUMENTS:
        print("Running main() from gtest_main.cc\nEveryBackend.")
        for name in os.environ["FAKE_TESTS"].split():
            print(f"  {name}/cuda  # GetParam() = cuda")
        return
    name = value_of("--gtest_filter").split(".")[1].split("/")[0]
    if name == "AreVisible":
        print(f"Visible GPUs: {os.environ.get('FAKE_CARDS', 1)}")
        return
    if name == "Faults":
        os.abort()
    if name.startswith("Hangs"):
        child = subprocess.Popen(["sleep", "600"])
        Path(f"{name}.tmp").write_text(str(child.pid))
        Path(f"{name}.tmp").rename(f"{name}.pid")
        time.sleep(600)
    if name == "LeavesEarly":
        return
    record = {"result": "SKIPPED" if name == "Skips" else "COMPLETED"}
    if name == "UsesRanks":
        record["ranks"] = "1"
        print(f"rank {os.environ.get('RANK')} of {os.environ.get('WORLD_SIZE')}")
    report = Path(value_of("--gtest_output").removeprefix("json:"))
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(json.dumps({"testsuites": [{"testsuite": [record]}]}))


def sanitizer():
    start = next(i for i, word in enumerate(ARGUMENTS) if word.endswith("_gpu_test"))
    has_failed = subprocess.run(ARGUMENTS[start:]).returncode != 0
    print(f"========= ERROR SUMMARY: {int(has_failed)} errors")
    sys.exit(has_failed)


def ncu():
    if "--export" in ARGUMENTS:
        Path(after("--export")).write_text("counters")
        return
    lines = ["==PROF== Connected to process 1", '"ID","Kernel Name","Metric Value","Rule Name"']
    for i, kernel in LAUNCHES:
        lines += [f'"{i}","{kernel}","{1000 * i:,}",', f'"{i}","{kernel}","","Advice"']
    Path(after("--log-file")).write_text("\n".join(lines))


def rocprof():
    lines = [f'"{kernel}",{i * 10**6},{i * 10**6 + 1000 * i}' for i, kernel in reversed(LAUNCHES)]
    trace = Path(after("-d")) / f"{after('-o')}_kernel_trace.csv"
    trace.write_text("\n".join(['"Kernel_Name","Start_Timestamp","End_Timestamp"', *lines]))


PROGRAMS = {
    "fake_gpu_test": gpu_test,
    "compute-sanitizer": sanitizer,
    "ncu": ncu,
    "rocprofv3": rocprof,
}
PROGRAMS.get(NAME, lambda: print(NAME, *ARGUMENTS))()
