"""Temporary folders that go away: at once, or after a kill, when the next one is made beside them.

Each has a lock file, which its process holds. A lock on the folder itself would hold on one NFS
host only.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX, SUFFIX = "hotrow-scratch-", ".lock"


def remove(lock: Path) -> None:
    folder, aside = lock.with_suffix(""), lock.with_suffix(".gone")
    # NFS keeps a deleted file in its folder while a model still maps it, so each leaves it first.
    for file in [] if folder.is_symlink() else list(folder.rglob("*")):
        with suppress(OSError):
            if file.is_file():
                file.replace(aside).unlink()
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        aside.unlink(missing_ok=True)
        if not folder.exists():
            lock.unlink()


def remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{PREFIX}*{SUFFIX}"):
        with suppress(OSError):
            if lock.lstat().st_uid != os.geteuid():
                continue
            with lock.open("r+b") as held:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(lock)


def new_lock(parent: Path) -> tuple[int, Path]:
    while True:
        descriptor, name = tempfile.mkstemp(SUFFIX, PREFIX, parent)
        # Where there are no locks, nothing is taken for abandoned either.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if Path(name).exists():
            return descriptor, Path(name)
        os.close(descriptor)  # Another process swept it away before it was locked.


@contextmanager
def scratch_folder(place: str | None = None) -> Iterator[Path]:
    """In `place`, or else in the system's folder for temporary files."""
    parent = Path(place or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(parent)
    descriptor, lock = new_lock(parent)
    try:
        lock.with_suffix("").mkdir(mode=0o700)
        yield lock.with_suffix("")
    finally:
        remove(lock)
        os.close(descriptor)
