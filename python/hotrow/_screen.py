"""Where the engine's lines, progress bars and warnings go."""

import inspect
import itertools
import re
import shutil
import sys
import traceback
import warnings

from hotrow._calls import stop_if_abandoned

ERASE_LINE = "\x1b[K"
NOTEBOOK_COLUMNS = 100
# Every run with the default device has the note that is left out.
REMARK = re.compile(r"(?:Note|Warning): (?!`device` auto chose)(.*)", re.DOTALL)


class RunWarning(UserWarning):
    """A run is probably going wrong, or did something that its caller should know of."""


def warn(text: str, kind: type[Warning] = RunWarning) -> None:
    """At the line that called the package."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    modules = (frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames)
    inside = list(itertools.takewhile({"hotrow", "contextlib"}.__contains__, modules))
    warnings.warn(text, kind, stacklevel=len(inside) + 1)


class Screen:
    """As a context, it ends by raising a warning for each of the engine's warnings and notes."""

    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self._remarks: list[str] = []
        self.is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self.columns = 0  # Bars then come as whole lines, as suits a log.
        if self.is_notebook:
            self.columns = NOTEBOOK_COLUMNS
        elif sys.stderr is not None and sys.stderr.isatty():
            self.columns = shutil.get_terminal_size().columns

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for text in dict.fromkeys([] if failure else self._remarks):
            warn(text)

    def poll(self) -> None:
        stop_if_abandoned()

    def write_line(self, text: str) -> None:
        if remark := REMARK.match(text):
            self._remarks.append(remark[1].strip())
        if self.verbose:
            print(text, end="", flush=True)

    def write_progress(self, text: str) -> None:
        if self.is_notebook:
            # A notebook shows its two streams apart, and erases only by overwriting.
            line, _, end = text.partition(ERASE_LINE)
            self.write_line(line.ljust(self.columns) + (end or "\r"))
        elif self.verbose:
            print(text, end="", file=sys.stderr, flush=True)
