"""Starts a server on loopback, and talks to it."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any

from harness.process import CommandError, environment_with

MOST_SECONDS = 120
ADDRESS = re.compile(r"http://\S+:(\d+)\s")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def exchange(
    connection: HTTPConnection,
    path: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
) -> Answer:
    """A GET without a body, and otherwise a POST of bytes as they are, or of JSON."""
    sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, sent, dict(headers or {}))
    response = connection.getresponse()
    return Answer(response.status, response.headers, response.read())


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=MOST_SECONDS)

    def ask(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Answer:
        with closing(self.connect()) as connection:
            return exchange(connection, path, body, headers)

    def resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmRSS:\s+(\d+)", status)[0])


@contextmanager
def serving(
    command: Sequence[object], environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """The command must print its http:// address once it is ready."""
    with tempfile.NamedTemporaryFile() as output:
        log = Path(output.name)
        words = [str(word) for word in command]
        child = subprocess.Popen(
            words, env=environment_with(environment or {}), stdout=output, stderr=output
        )
        try:
            deadline = time.monotonic() + MOST_SECONDS
            while not (found := ADDRESS.search(log.read_text())):
                if child.poll() is not None or time.monotonic() > deadline:
                    raise CommandError(f"{words} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Server(child, int(found[1]), log)
        finally:
            child.terminate()
            try:
                child.wait(MOST_SECONDS)
            finally:
                child.kill()
