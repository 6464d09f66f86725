"""Where the engine's lines and progress bars go."""

import shutil
import sys

ERASE_LINE = "\x1b[K"
NOTEBOOK_COLUMNS = 100


class Screen:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self.columns = 0  # Bars then come as whole lines, as suits a log.
        if self.is_notebook:
            self.columns = NOTEBOOK_COLUMNS
        elif sys.stderr is not None and sys.stderr.isatty():
            self.columns = shutil.get_terminal_size().columns

    def write_line(self, text: str) -> None:
        if self.verbose:
            print(text, end="", flush=True)

    def write_progress(self, text: str) -> None:
        if self.is_notebook:
            # A notebook shows its two streams apart, and erases only by overwriting.
            line, _, end = text.partition(ERASE_LINE)
            self.write_line(line.ljust(self.columns) + (end or "\r"))
        elif self.verbose:
            print(text, end="", file=sys.stderr, flush=True)
