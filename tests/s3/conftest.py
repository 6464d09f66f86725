"""A real S3 server, MinIO, on loopback. Nothing here looks for credentials or a region."""

import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from pyarrow import fs

ROOT = Path(__file__).parents[2]
KEY, SECRET = "hotrow-tests", "not-a-real-secret"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="session")
def port(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("minio"), free_port()
    variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(home)}
    variables |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    command = [ROOT / "build/tools/bin/minio", "server", home / "data", "--quiet"]
    server = subprocess.Popen([*command, "--address", f"127.0.0.1:{port}"], env=variables)
    try:
        for _ in range(600):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/minio/health/cluster", timeout=5)
                break
            except OSError:
                time.sleep(0.1)
        yield port
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def store(port):
    made = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{port}",
        allow_bucket_creation=True,
    )
    made.create_dir("logs")
    return made


@pytest.fixture
def hotrow(port, tmp_path):
    """Runs a command in the test's folder, and checks that it leaves no copy behind."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(line, status=0, endpoint=port, program=ROOT / "build/hotrow", **more):
        variables = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{endpoint}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CUDA_VISIBLE_DEVICES": "",
            "HOME": str(tmp_path),
            "TMPDIR": str(scratch),
        }
        done = subprocess.run(
            [program, *(line.split() if isinstance(line, str) else line)],
            cwd=tmp_path,
            env=variables | more,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, done.stdout
        assert list(scratch.iterdir()) == []
        return done.stdout

    return run
