"""Temporary folders that go away: at once, or after a kill, when another is made beside them."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hotrow import _native


@contextmanager
def scratch_folder(place: str | None = None) -> Iterator[Path]:
    """In `place`, or else in the system's folder for temporary files."""
    with closing(_native.Scratch(place or tempfile.gettempdir())) as scratch:
        yield scratch.path()
