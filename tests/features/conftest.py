import pytest
from tables import Folder, clicks


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with val.csv, and a run with no tuning flags."""
    made = Folder(tmp_path_factory.mktemp("trained"))
    made.write("train.csv", clicks(4000))
    made.write("val.csv", clicks(1000, seed=1))
    made.said = made.train("--val_data val.csv --label clicked")
    return made
