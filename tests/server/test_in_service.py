"""New models, signals, tokens and limits."""

import gzip
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import numpy as np
import pytest
from served import ROWS, metrics_of, served, wait_until
from serving.server import exchange, serving
from serving.soak import Soak, point
from tables import HOTROW

REQUEST = {"rows": ROWS[:20]}
BODY = json.dumps(REQUEST).encode()
HEAD = b"POST /predict HTTP/1.1\r\nContent-Length: %d\r\n\r\n"


def raw(server, sent=b""):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    client.sendall(sent)
    return client


def status_on(client):
    with closing(HTTPResponse(client)) as response:
        response.begin()
        response.read()
        return response.status


def scores(server):
    return server.ask("/predict", REQUEST).json()["scores"]["clicked"]


def test_no_request_fails_or_sees_a_mix_while_models_change(ranker, folder):
    link, models = folder.path / "live", [ranker.path / run / "model" for run in ("run", "other")]
    point(link, models[0])
    with served(link) as server:
        soaked = Soak(server, link, models, [REQUEST, {"rows": ROWS}]).run(6)

    assert soaked.failures == []
    assert soaked.answered > 10
    assert soaked.switches >= 2


def test_an_update_in_place_is_served_and_damage_is_not(ranker, folder):
    shutil.copytree(ranker.path, folder.path, dirs_exist_ok=True)
    model = folder.path / "run/model"
    with served(folder.path / "run") as server:
        before = scores(server)
        folder.train("--init_from run --overwrite --accept_worse", "val.csv")
        wait_until(lambda: scores(server) != before)
        updated = scores(server)
        np.testing.assert_allclose(updated, folder.scores("val.csv")[:20], 1e-5, equal_nan=False)

        (model / "dense.safetensors").write_bytes(b"")
        wait_until(lambda: "dense.safetensors" in server.log.read_text())
        shutil.rmtree(model)
        wait_until(lambda: "no manifest.json" in server.log.read_text())
        assert scores(server) == updated
        assert metrics_of(server)["hotrow_model_reloads_total", "failed"] >= 2

        shutil.copytree(ranker.path / "run/model", model)
        wait_until(lambda: scores(server) == before)


def test_sigterm_lets_a_begun_request_finish(ranker):
    with served(ranker.path / "run") as server, raw(server) as idle:
        with raw(server, HEAD % len(BODY) + BODY[:50]) as begun:
            server.process.terminate()
            assert idle.recv(1) == b""
            with pytest.raises(ConnectionRefusedError):
                raw(server)
            begun.sendall(BODY[50:])
            assert status_on(begun) == 200
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("source", ["file", "variable"])
def test_a_token_guards_all_but_health(ranker, folder, source):
    folder.write("token", "\ufeffs3cret\r\n")
    options = f"--token_file {folder.path}/token" if source == "file" else ""
    with served(
        ranker.path / "run", options, {} if options else {"HOTROW_TOKEN": "s3cret"}
    ) as server:
        for given in ("", "Bearer", "Bearer s3cre", "Bearer s3crets3cret", "Basic s3cret"):
            assert server.ask("/predict", REQUEST, {"Authorization": given}).status == 401
        assert [server.ask(path).status for path in ("/", "/metrics", "/v2", "/ready")] == [
            401,
            401,
            401,
            200,
        ]
        assert server.ask("/predict", REQUEST, {"Authorization": "bearer s3cret"}).status == 200
        assert "s3cret" not in server.log.read_text()


def test_it_listens_on_loopback_and_says_what_stops_it(server, ranker):
    assert f"http://127.0.0.1:{server.port}" in server.log.read_text()
    assert "Warning" not in server.log.read_text()
    assert "Choose another --port" in ranker.run(
        f"serve --model run --port {server.port}", status=1
    )
    assert "no manifest.json" in ranker.run("serve --model nowhere --port 0", status=1)
    ranker.write("empty", "\n")
    assert "must hold one token" in ranker.run("serve --model run --token_file empty", status=2)


@pytest.mark.launchers
def test_beyond_loopback_it_warns_without_a_token(ranker):
    """In a network of its own."""
    command = [
        "unshare",
        "--net",
        HOTROW,
        "serve",
        "--model",
        ranker.path / "run",
        "--host=0.0.0.0",
    ]
    for variables, warns in (({}, True), ({"HOTROW_TOKEN": "s3cret"}, False)):
        with serving(command, variables) as server:
            assert ("it needs no token" in server.log.read_text()) == warns


def test_sizes_beyond_the_limits_are_refused(ranker):
    with served(ranker.path / "run", "--max_body 100KB --max_rows 20") as server:
        assert server.ask("/predict", REQUEST).status == 200
        assert "--max_rows" in server.ask("/predict", {"rows": ROWS[:21]}).json()["error"]
        assert server.ask("/predict", b" " * 5_000_000).status == 413
        bomb = gzip.compress(b" " * 50_000_000)
        assert (
            "unpacks to more"
            in server.ask("/predict", bomb, {"Content-Encoding": "gzip"}).json()["error"]
        )
        assert server.ask("/predict", BODY, {"Content-Encoding": "br"}).status == 415
        chunked = b"POST /predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        for sent, status in (
            (HEAD % 10**12, 413),
            (chunked + b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY), 200),
            (chunked + (b"8000\r\n" + b" " * 0x8000 + b"\r\n") * 4, 413),
            (b"GET / HTTP/1.1\r\nX: " + b"x" * 20_000 + b"\r\n\r\n", 431),
            (b"\x16\x03\x01 hello\r\n\r\n", 400),
        ):
            with raw(server, sent) as client:
                assert status_on(client) == status


def test_a_client_that_waits_to_be_asked_for_its_body(server):
    with raw(
        server, HEAD.replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1) % len(BODY)
    ) as client:
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(BODY)
        assert status_on(client) == 200


def test_idle_and_slow_clients_lose_their_connections(ranker):
    with (
        served(ranker.path / "run", "--idle_timeout 0.3") as server,
        raw(server) as idle,
        raw(server, b"POST /pre") as head,
        raw(server, HEAD % 9) as body,
    ):
        assert idle.recv(1) == b""
        assert (status_on(head), status_on(body)) == (408, 408)


def test_connections_beyond_the_limit_are_told_so(ranker):
    with served(ranker.path / "run", "--max_connections 2") as server:
        with closing(server.connect()) as first, closing(server.connect()) as second:
            assert [exchange(one, "/ready").status for one in (first, second)] == [200, 200]
            answer = server.ask("/predict", REQUEST)
            assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
        wait_until(lambda: server.ask("/ready").status == 200)


def test_large_bodies_that_stall_do_not_keep_small_ones_out(ranker):
    large, stalled = BODY + b" " * 190_000, []
    with served(ranker.path / "run", "--max_body 200KB") as server:
        with ExitStack() as stack:
            while server.ask("/predict", large).status == 200:
                stalled.append(stack.enter_context(raw(server, HEAD % 200_000 + b" " * 199_000)))
                assert len(stalled) < 100
            assert len(stalled) >= 16
            assert server.ask("/predict", BODY).status == 200
        wait_until(lambda: server.ask("/predict", large).status == 200)


def test_overload_is_refused_and_passes(ranker):
    heavy = json.dumps({"context": ROWS[0], "rows": [{}] * 10_000}).encode()
    with served(ranker.path / "run", "--threads 1 --max_wait 20ms") as server:
        with ThreadPoolExecutor(40) as pool:
            answers = list(pool.map(lambda _: server.ask("/predict", heavy), range(80)))
        assert {answer.status for answer in answers} == {200, 503}
        wait_until(lambda: server.ask("/predict", REQUEST).status == 200)
