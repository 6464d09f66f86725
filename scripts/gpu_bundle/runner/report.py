"""The table of outcomes, and the one archive that leaves the host."""

import io
import tarfile
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from runner.processes import Outcome

MOST_ARCHIVE_BYTES = 15 << 20
MOST_LOG_BYTES = 2 << 20


@dataclass
class Table:
    title: str
    lines: list[str] = field(default_factory=list)
    has_failure: bool = False

    def add(self, name: str, outcome: Outcome, seconds: float, detail: str = "") -> None:
        self.has_failure |= outcome.is_bad
        self._append(f"{name:<20} {outcome.value:<10}{seconds:>4.0f}s  {detail}".rstrip())

    def note(self, text: str) -> None:
        self._append(f"    {text}")

    def _append(self, line: str) -> None:
        self.lines.append(line)
        print(line)

    def text(self) -> str:
        return "\n".join([self.title, *self.lines, ""])


def shortened(file: Path) -> bytes:
    """A long log keeps its start and its end."""
    data = file.read_bytes()
    if file.suffix != ".log" or len(data) <= MOST_LOG_BYTES:
        return data
    half = MOST_LOG_BYTES // 2
    return (
        data[:half] + f"\n[{len(data) - 2 * half:,} bytes are left out]\n".encode() + data[-half:]
    )


def write_archive(archive: Path, folder: Path, files: Iterable[Path]) -> None:
    """Takes the smallest files first, and names those for which there is no room."""
    contents = {file: shortened(file) for file in files if file.exists()}
    room = MOST_ARCHIVE_BYTES
    left_out = []
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:

        def add(name: object, data: bytes) -> None:
            entry = tarfile.TarInfo(f"gpu-results/{name}")
            entry.size, entry.mtime = len(data), int(time.time())
            tar.addfile(entry, io.BytesIO(data))

        for file, data in sorted(contents.items(), key=lambda item: len(item[1])):
            cost = len(zlib.compress(data, 1)) + tarfile.BLOCKSIZE
            if cost > room:
                left_out.append(f"{file}, of {len(data):,} bytes, did not fit this archive.\n")
                continue
            room -= cost
            add(file.relative_to(folder), data)
        if left_out:
            add("left-out.txt", "".join(left_out).encode())
