import pytest
from served import served
from tables import Folder, clicks


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def ranker(tmp_path_factory):
    """Two models of one table, and the scores of `predict` for val.csv."""
    made = Folder(tmp_path_factory.mktemp("ranker"))
    made.write("train.csv", clicks(3000))
    made.write("val.csv", clicks(1100, seed=1, first_user=10))
    made.train("--label clicked --epochs 2 --id_statistics")
    made.train("--label clicked --epochs 1 --ignore city", run="other")
    made.wanted = made.scores("val.csv")
    return made


@pytest.fixture(scope="session")
def server(ranker):
    with served(ranker.path / "run") as running:
        yield running
