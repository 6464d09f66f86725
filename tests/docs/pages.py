"""The manual's pages and their code blocks. As a program, it runs those of one page in order.

Blocks of `sh` and `python` are run, unless the line before them is `<!-- not run: REASON -->`. A
block finds the samples that it names in its folder, and what earlier blocks of its page left.
"""

import re
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from samples import MAKERS, made

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:^<!-- not run: (.+) -->\n)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


@dataclass
class Block:
    language: str
    code: str
    why_not_run: str


def blocks_of(page):
    found = BLOCK.findall(page.read_text())
    return [Block(kind, code, why) for why, kind, code in found if kind in ("sh", "python")]


def provide_samples(code, store):
    for name in MAKERS:
        first = re.search(rf"(\S+ +)?[\"'(]*(?<![\w./-]){re.escape(name)}(?![\w.-])", code)
        is_written = first and (first[1] or "").strip() in (
            "--output",
            "--output_dir",
            "generate",
            ">",
        )
        if first and not is_written and not Path(name).exists():
            source = made(name, store)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, name)


def run_page(page, store):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = {"8000": str(a.getsockname()[1]), "8001": str(b.getsockname()[1])}
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.why_not_run:
            continue
        print(f"\n>>> {block.code}", flush=True)
        provide_samples(block.code, store)
        code = re.sub(r"(--port |:)(800[01])\b", lambda m: m[1] + ports[m[2]], block.code)
        if block.language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            subprocess.run(["bash", "-eo", "pipefail", "-c", code], check=True)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), Path(sys.argv[2]))
