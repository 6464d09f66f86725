"""What a process may do with a model in it: fork, end with threads running, and be killed."""

from pathlib import Path

import hotrow
import numpy as np
import pytest
from shoppers import QUICK, python, shoppers

START = """
import hotrow, numpy as np, os, signal, threading, time
from shoppers import *
X, Y = shoppers()

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        os._exit(0 if work() else 1)
    return child

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0
"""


def output_of(script, *arguments):
    process = python(START + script, *arguments)
    try:
        return process.communicate(timeout=300)[0], process.returncode
    finally:
        process.kill()


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("PYTHONWARNINGS", "ignore")
    return folder


def test_a_child_does_all_that_its_parent_did_on_several_threads(tmp_path):
    script = """
def results():
    model.save(sys.argv[1], overwrite=True)
    model.export(sys.argv[1] + ".onnx", overwrite=True)
    return [model.predict_proba(X), model.tables_["user_id"], model.fit(X, Y).predict_proba(X)]

os.environ["OMP_NUM_THREADS"] = "3"
model = hotrow.Classifier(**QUICK, threads=3).fit(X, Y)
expected = results()
print(succeeds(in_child(lambda: all(map(np.array_equal, results(), expected)))))
"""
    assert output_of(script, tmp_path / "model") == ("True\n", 0)


@pytest.mark.parametrize("threads", [1, 2])
def test_each_process_spills_to_its_own_file(tmp_path, threads):
    script = """
users = np.random.default_rng(0).permutation(20_000)
quick = hotrow.Classifier(**QUICK, min_count=1, sparse="user_id")
quick.fit({"user_id": np.tile(users, 2)}, np.tile(users, 2) % 2).save(sys.argv[1])
parts = [{"user_id": part} for part in np.split(users, 4)]
resident = hotrow.load(sys.argv[1], verbose=False, threads=sys.argv[2])
expected = [resident.predict_proba(part) for part in parts]
model = hotrow.load(sys.argv[1], verbose=False, threads=sys.argv[2], memory_budget="200KiB")

def are_right(*order):
    return all(np.array_equal(model.predict_proba(parts[i]), expected[i]) for i in order)

wait, go = os.pipe()
late = in_child(lambda: os.read(wait, 1) and are_right(3, 2, 1, 0))
results = [succeeds(in_child(lambda: are_right(i, 0, 3))) and are_right(i) for i in range(4)]
os.write(go, b"x")
print(results, succeeds(late), are_right(0, 1, 2, 3))
"""
    expected = "[True, True, True, True] True True\n"
    assert output_of(script, tmp_path / "model", threads) == (expected, 0)


def test_a_fork_while_another_thread_is_scoring():
    script = """
import contextlib, io
model = hotrow.Classifier(**QUICK, skip_bad_rows=True).fit(X, Y)
expected = model.predict_proba(X)
is_inside, may_go_on = threading.Event(), threading.Event()

class Slow(io.StringIO):
    def write(self, text):
        is_inside.set()
        may_go_on.wait()

# The note on the skipped row is printed while the model is in use.
bad = {**X, "price": ["oops", *X["price"][1:]]}
with contextlib.redirect_stdout(slow := Slow()):
    thread = threading.Thread(target=model.set_params(verbose=True).predict_proba, args=(bad,))
    thread.start()
    is_inside.wait()
model.verbose = False
print(succeeds(in_child(lambda: np.array_equal(model.predict_proba(X), expected))))
may_go_on.set()
"""
    assert output_of(script) == ("True\n", 0)


ENDLESS = "hotrow.Classifier(**{**QUICK, 'epochs': 10**6}, threads=2).fit(X, Y, eval_set=(X, Y), "


@pytest.mark.parametrize(
    ("work", "leaves_nothing"),
    [
        (ENDLESS + "callback=lambda _: started.set())", False),
        (ENDLESS + "callback=lambda _: started.set() or threading.Event().wait())", False),
        (
            ENDLESS + "callback=lambda _: started.set() or [time.sleep(0) for _ in iter(int, 1)])",
            False,
        ),
        ("started.set(); hotrow.Classifier(**QUICK).fit(X, Y)", True),
        ("model.predict(X); started.set()", True),
        ("pickle.loads(pickle.dumps(model)).tables_['city']; started.set()", True),
    ],
)
def test_python_exits_while_daemon_threads_work(temporary, work, leaves_nothing):
    script = f"""
import atexit, pickle
model, started = hotrow.Classifier(**QUICK).fit(X, Y), threading.Event()
atexit.register(lambda: print(len(model.predict(X))))

def work():
    while True:
        {work}

for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.02)
sys.exit(7)
"""
    assert output_of(script) == ("4000\n", 7)
    assert not (leaves_nothing and list(temporary.iterdir()))


def test_the_next_fit_removes_what_a_killed_one_left_and_no_more(temporary):
    kill = "callback=lambda _: os.kill(os.getpid(), signal.SIGKILL))"
    assert output_of(ENDLESS + kill)[1] == -9
    killed = set(temporary.iterdir())
    assert killed

    def fit_beside(_):
        own = set(temporary.iterdir())
        model.fit(*shoppers())
        assert own and not own & killed and set(temporary.iterdir()) == own

    model = hotrow.Classifier(**QUICK, cache_dir=temporary)
    hotrow.Classifier(**QUICK, cache_dir=temporary).fit(*shoppers(), callback=fit_beside)
    assert not list(temporary.iterdir())


def test_a_fitted_model_maps_none_of_its_temporary_files(temporary):
    """NFS would keep them under hidden names, and their folder with them."""
    x, y = shoppers()
    model = hotrow.Classifier(**QUICK, cache_dir=temporary).fit(x, y)
    assert str(temporary) not in Path("/proc/self/maps").read_text()
    assert not list(temporary.iterdir())
    assert np.mean(model.predict(x) == y) > 0.7
