import os
import subprocess
from pathlib import Path

import pytest
from tables import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def interposer(tmp_path_factory):
    library = tmp_path_factory.mktemp("interposer") / "interposer.so"
    source = Path(__file__).with_name("interposer.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


@pytest.fixture
def interpose(interposer, monkeypatch):
    """Sets the variables of interposer.c for the processes that start next, or clears them."""

    def set_variables(**variables):
        for name in [name for name in os.environ if name.startswith("INTERPOSE_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("LD_PRELOAD", str(interposer))
        for name, value in variables.items():
            monkeypatch.setenv(f"INTERPOSE_{name.upper()}", str(value))

    return set_variables
