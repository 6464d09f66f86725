"""Data in S3 gives what the same files give on a disk."""

import contextlib
import socket
import socketserver
import struct
import sys
import threading
from pathlib import Path

import deltalake
import pyarrow.csv
import pyarrow.dataset as ds
import pytest
from pyarrow import fs

TRAIN = "train --label bought --epochs 1 --overwrite --feature_worth=false"
PYTHON_PATH = str(Path(__file__).parents[2] / "build/python")


@pytest.fixture
def upload(store, tmp_path, request):
    """Copies a file or a folder of the test's to the store, and gives its address."""

    def copy(name):
        key = f"logs/{request.node.originalname}/{name}"
        source = tmp_path / name
        for file in [source] if source.is_file() else filter(Path.is_file, source.rglob("*")):
            target = Path(key) / file.relative_to(source)
            fs.copy_files(str(file), str(target), destination_filesystem=store)
        return f"s3://{key}"

    return copy


@pytest.fixture
def events(hotrow, tmp_path):
    hotrow("generate log.csv --format events --rows 4400")
    return pyarrow.csv.read_csv(tmp_path / "log.csv")


@pytest.fixture
def scores(hotrow, tmp_path, events):
    """What a model makes of some data, and what `predict` said."""
    hotrow(f"{TRAIN} --train_data log.csv --output_dir run")

    def predict(data, **options):
        said = hotrow(f"predict --model run --data {data} --output out.csv --overwrite", **options)
        return (tmp_path / "out.csv").read_text(), said

    return predict


def weights(run):
    found = {file.name: file.read_bytes() for file in run.glob("model/*.safetensors")}
    assert found
    return found


@pytest.mark.parametrize("ranks", [1, 2])
def test_training_gives_the_same_weights(hotrow, events, upload, tmp_path, ranks):
    for name, data in (("local", "log.csv"), ("remote", upload("log.csv"))):
        said = hotrow(f"{TRAIN} --train_data {data} --output_dir {name} --nproc_per_node {ranks}")
    assert said.count("Copied 1 file of ") == 1
    assert f"rows of {data}" in said
    assert weights(tmp_path / "remote") == weights(tmp_path / "local")


def test_more_files_than_a_page_of_a_listing(scores, events, upload, tmp_path):
    ds.write_dataset(
        events,
        tmp_path / "parts",
        format="parquet",
        partitioning=["device"],
        partitioning_flavor="hive",
        max_rows_per_file=2,
        max_rows_per_group=2,
    )
    assert len(list(tmp_path.glob("parts/device=phone/*"))) > 1000
    (tmp_path / "parts/_SUCCESS").touch()
    address = upload("parts")
    for pattern in ("", "/", "/*/part-1?.parquet", "/**/part-7.parquet", "/device=desktop"):
        assert scores(address + pattern)[0] == scores("parts" + pattern)[0]
    assert "Wrote the scores of 4,400 rows" in scores(address)[1]


def test_only_the_latest_version_of_a_delta_table_is_copied(scores, events, upload, tmp_path):
    for rows in (events, events[:900]):
        deltalake.write_deltalake(tmp_path / "lake", rows, partition_by="device", mode="overwrite")
    address = upload("lake")
    for pattern, files in (("", 4), ("/device=phone", 3), ("/*/*.parquet", 4)):
        got, said = scores(address + pattern)
        assert got == scores("lake" + pattern)[0]
        assert f"Copied {files} files" in said  # Two are its log.


def test_prepared_criteo_data_and_a_backtest(hotrow, events, upload, tmp_path):
    (tmp_path / "raw").mkdir()
    hotrow("generate raw/day_0 --rows 2000")
    hotrow(f"prepare --input_dir {upload('raw')} --output_dir npy")
    for name, data in (("local", "npy"), ("remote", upload("npy"))):
        hotrow(
            f"train --in_memory_binary_criteo_path {data} --num_embeddings 99 --output_dir {name}"
        )
    assert weights(tmp_path / "remote") == weights(tmp_path / "local")
    hotrow(f"eval --model remote --data {data} --split val")
    again = hotrow(f"prepare --input_dir s3://logs/{data.split('/')[3]}/raw --output_dir npy")
    assert "already prepared" in again
    options = "--label bought --time_column time --every 2d --retrain_every 0"
    assert hotrow(f"backtest --train_data {upload('log.csv')} {options}").count("Copied") == 1


def test_a_part_of_prepared_data_brings_the_files_around_it(hotrow, upload, tmp_path):
    (tmp_path / "raw").mkdir()
    hotrow("generate raw/day_0 --rows 2000")
    hotrow("prepare --input_dir raw --output_dir split --layout split_binary")
    for name, data in (("local", "split"), ("remote", upload("split"))):
        said = hotrow(f"train --binary_path {data}/train --num_embeddings 99 --output_dir {name}")
        assert "over val set" in said
        hotrow(f"predict --model {name} --data {data} --output {name}.csv")
    assert weights(tmp_path / "remote") == weights(tmp_path / "local")
    assert (tmp_path / "remote.csv").read_text() == (tmp_path / "local.csv").read_text()


def test_python_fits_and_predicts(hotrow, events, upload):
    program = (
        "import hotrow, sys\n"
        "model = hotrow.Classifier(label='bought', epochs=1)\n"
        "fit = lambda data: model.fit(data).predict_proba(data)\n"
        "assert (fit(sys.argv[1]) == fit('log.csv')).all()"
    )
    hotrow(["-c", program, upload("log.csv")], program=sys.executable, PYTHONPATH=PYTHON_PATH)


@contextlib.contextmanager
def dropping_proxy(port, drops):
    """Resets the first `drops` connections that carry much, in the middle of an answer."""
    dropped = []

    def forward(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                threading.Thread(target=forward, args=(self.request, server), daemon=True).start()
                passed = 0
                while data := server.recv(1 << 14):
                    passed += len(data)
                    if passed > 100_000 and len(dropped) < drops:
                        dropped.append(passed)
                        at_once = struct.pack("ii", 1, 0)
                        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
                        return
                    self.request.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1], dropped
        finally:
            proxy.shutdown()


def test_a_connection_that_drops(hotrow, scores, upload, port, tmp_path):
    hotrow("generate big.csv --format events --rows 400000")  # Of three parts.
    address = upload("big.csv")
    with dropping_proxy(port, 4) as (proxy, dropped):
        assert scores(address, endpoint=proxy)[0] == scores("big.csv")[0]
    assert len(dropped) == 4
    with dropping_proxy(port, 1000) as (proxy, _):
        said = hotrow(f"predict --model run --data {address} --output cut.csv", 1, proxy)
    assert f"error: {address}: cannot be read" in said
    assert not (tmp_path / "cut.csv").exists()


def test_errors_name_the_address(hotrow, events, upload, tmp_path):
    with (tmp_path / "log.csv").open("a") as file:
        file.write("one,two,three,four,five,six,seven,eight\n")
    address = upload("log.csv")
    assert f"error: {address}: line 4402" in hotrow(f"{TRAIN} --train_data {address}", 1)
    for wrong in (address + "x", address + "x*", "s3://no-such-bucket/log.csv"):
        assert wrong in hotrow(f"{TRAIN} --train_data {wrong}", 1)
    said = hotrow(f"{TRAIN} --train_data {address}", 1, AWS_SECRET_ACCESS_KEY="wrong")
    assert f"{address}: cannot be read" in said and "credentials" in said
    assert "secret" not in hotrow(f"{TRAIN} --train_data s3://key:secret@logs/a.csv", 2)
    assert "s3:// addresses only" in hotrow(f"{TRAIN} --train_data gs://logs/a.csv", 2)
    assert "only data can be in S3" in hotrow(f"{TRAIN} --output_dir s3://logs/run", 2)
    assert not (tmp_path / "s3:").exists()
