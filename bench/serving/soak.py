"""Keeps a server under load while models change, and while other clients misbehave."""

import json
import random
import shutil
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from itertools import count
from pathlib import Path

from serving.server import Server, exchange

SECONDS_BETWEEN_MODELS = 1.0


@dataclass
class Soaked:
    answered: int = 0
    failures: list[str] = field(default_factory=list)
    switches: int = 0  # That the valid requests saw.
    slowest_switch: float = 0
    damaged_models: int = 0
    rough_clients: int = 0
    resident_bytes: list[int] = field(default_factory=list)  # After each change of the model.


def point(link: Path, model: Path) -> None:
    draft = link.with_name("next")
    draft.symlink_to(model.resolve())
    draft.replace(link)


class Soak:
    """`link` is the server's --model, and points at the first of `models`."""

    def __init__(
        self, server: Server, link: Path, models: Sequence[Path], requests: Sequence[object]
    ) -> None:
        self.server, self.link, self.models = server, link, models
        self.bodies = [json.dumps(request).encode() for request in requests]
        self.result = Soaked()
        self.is_over = threading.Event()
        self.lock = threading.Lock()
        # Each model's answers while nothing else happens, by its checksum.
        self.wanted: dict[str, list[bytes]] = {}
        for model in models:
            self.switch_to(model)
            answers = [server.ask("/predict", body) for body in self.bodies]
            self.wanted[answers[0].headers["Hotrow-Model"]] = [answer.body for answer in answers]

    def checksum(self) -> str:
        return str(self.server.ask("/predict", self.bodies[0]).headers["Hotrow-Model"])

    def switch_to(self, model: Path) -> None:
        if self.link.resolve() == model.resolve():
            return
        before, start = self.checksum(), time.monotonic()
        point(self.link, model)
        while self.checksum() == before and time.monotonic() < start + 60:
            time.sleep(0.02)
        self.result.slowest_switch = max(self.result.slowest_switch, time.monotonic() - start)
        self.result.switches += 1

    def ask_validly(self) -> None:
        with closing(self.server.connect()) as connection:
            for turn in count():
                if self.is_over.is_set():
                    return
                number = turn % len(self.bodies)
                try:
                    answer = exchange(connection, "/predict", self.bodies[number])
                    wanted = self.wanted.get(answer.headers["Hotrow-Model"])
                    fault = "" if wanted and answer.body == wanted[number] else repr(answer)[:300]
                except (OSError, HTTPException) as error:
                    fault = repr(error)
                if fault or turn % 100 == 0:
                    connection.close()
                with self.lock:
                    self.result.answered += 1
                    self.result.failures += [fault] if fault else []

    def misbehave(self) -> None:
        """Sends part or all of a request, and then stalls, leaves, or resets the connection."""
        dice = random.Random(0)
        stalled: list[socket.socket] = []
        while not self.is_over.wait(0.01):
            body = dice.choice(self.bodies)
            whole = b"POST /predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            client = socket.create_connection(("127.0.0.1", self.server.port))
            client.sendall(whole[: dice.choice([10, dice.randrange(len(whole)), len(whole)])])
            if dice.random() < 0.5:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            stalled.append(client) if dice.random() < 0.1 else client.close()
            if len(stalled) > 100:
                stalled.pop(0).close()
            if stalled:
                with suppress(OSError):
                    dice.choice(stalled).send(b" ")
            self.result.rough_clients += 1
        for client in stalled:
            client.close()

    def change_models(self) -> None:
        damaged = self.link.with_name("damaged")
        shutil.copytree(self.models[0], damaged)
        (damaged / "dense.safetensors").write_bytes(b"cut short")
        for turn in count():
            if turn % 5 == 2:
                point(self.link, damaged)
                self.result.damaged_models += 1
            if self.is_over.wait(SECONDS_BETWEEN_MODELS):
                return
            self.switch_to(self.models[turn % len(self.models)])
            time.sleep(0.3)  # For the old model to be freed.
            self.result.resident_bytes.append(self.server.resident_bytes())

    def run(self, seconds: float) -> Soaked:
        jobs: list[Callable[[], None]] = [self.misbehave, self.change_models]
        jobs += [self.ask_validly] * 3
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(job) for job in jobs]
            time.sleep(seconds)
            self.is_over.set()
            for job in running:
                job.result()
        return self.result
