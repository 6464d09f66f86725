"""How a fit shares its process: threads, signals, output and other libraries."""

import io
import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import hotrow
import numpy as np
import pytest
from shoppers import QUICK, python, shoppers

X, Y = shoppers()
ENDLESS = {**QUICK, "epochs": 1_000_000, "evaluate_on_epoch_end": False}


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupt_when(is_time):
    """Only a fit that has released the GIL lets this thread send its signal."""

    def wait():
        while not is_time():
            threading.Event().wait(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait, daemon=True).start()


def test_ctrl_c_stops_a_fit_and_leaves_nothing(tmp_path):
    model = hotrow.Classifier(**ENDLESS, cache_dir=tmp_path)
    interrupt_when(lambda: any(tmp_path.glob("*/metrics.jsonl")))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert not list(tmp_path.iterdir())
    assert model.set_params(epochs=1).fit(X, Y).summary_["steps"] > 0


def test_an_interrupted_fit_resumes_to_the_same_model(tmp_path):
    def interrupt(_):
        signal.raise_signal(signal.SIGINT)

    model = hotrow.Classifier(**QUICK, output_dir=tmp_path, resume=True)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, eval_set=(X, Y), callback=interrupt)
    assert list(tmp_path.glob("checkpoints/step-*"))
    unbroken = hotrow.Classifier(**QUICK).fit(X, Y, eval_set=(X, Y))
    assert np.array_equal(
        model.fit(X, Y, eval_set=(X, Y)).predict_proba(X), unbroken.predict_proba(X)
    )


def test_the_callback_sees_each_evaluation_and_can_stop():
    seen = []

    def callback(record):
        seen.append((threading.current_thread(), record))
        return record["epoch"] == 3

    model = hotrow.Classifier(**{**QUICK, "epochs": 9}).fit(
        X, Y, eval_set=[(X, Y)], callback=callback
    )
    assert seen == [(threading.current_thread(), record) for record in model.history_]
    assert [record["epoch"] for record in model.history_] == [1, 2, 3]
    assert model.history_[-1]["auroc"] == pytest.approx(model.evaluate(X, Y)["auroc"])


def test_a_callbacks_exception_is_the_fits():
    model = hotrow.Classifier(**{**QUICK, "epochs": 1_000_000})
    with pytest.raises(ZeroDivisionError):
        model.fit(X, Y, eval_set=(X, Y), callback=lambda _: 1 / 0)


def test_threads_fit_and_score_at_once():
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: hotrow.Classifier(**QUICK).fit(X, Y), range(3)))
        scores = list(pool.map(lambda model: model.predict_proba(X), models * 3))
    assert all(np.array_equal(each, scores[0]) for each in scores)


@pytest.mark.parametrize("map_rows", [False, True])
def test_eight_threads_score_with_one_model(tmp_path, map_rows):
    fitted = hotrow.Classifier(**QUICK).fit(X, Y)
    fitted.save(tmp_path / "model")
    model = hotrow.load(tmp_path / "model", verbose=False, map_rows=map_rows)
    parts = [{name: values[i::24] for name, values in X.items()} for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(model.predict_proba, parts))
    for part, got in zip(parts, scores, strict=True):
        assert np.array_equal(got, fitted.predict_proba(part))


def test_a_run_that_goes_wrong_warns_even_when_quiet(capfd):
    with pytest.warns(hotrow.RunWarning, match="rate"):
        hotrow.Classifier(**QUICK).fit(X, Y, eval_set=(X, np.arange(4000) % 100 == 0))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("verbose", [False, True])
def test_notes_are_warnings_at_the_callers_line(verbose):
    bad = {**X, "price": ["oops", *X["price"][1:]]}
    model = hotrow.Classifier(**{**QUICK, "verbose": verbose}, skip_bad_rows=True)
    for call, text in [
        (lambda: model.fit(X, Y, eval_set=(bad, Y)), "skipped 1 bad row of the val"),
        (lambda: model.predict_proba(bad), "skipped 1 bad row"),
        (lambda: model.evaluate(bad, Y), "skipped 1 bad row"),
    ]:
        with pytest.warns(hotrow.RunWarning, match=text) as caught:
            call()
        assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("error")
def test_a_sound_run_gives_no_warning():
    hotrow.Classifier(verbose=False).fit(X, Y).predict(X)


def test_a_thread_that_scores_during_fits_gets_one_model_or_the_other():
    swapped = dict(reversed(X.items())), np.array(["b", "a"])[Y]
    model = hotrow.Classifier(**QUICK)
    expected = [model.fit(*data).predict(X).tolist() for data in ((X, Y), swapped)]
    with ThreadPoolExecutor(1) as pool:
        fits = pool.submit(lambda: [model.fit(*data) for data in [(X, Y), swapped] * 2])
        while not fits.done():
            assert model.predict(X).tolist() in expected
        fits.result()


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("name", "kind", "bar"),
    [
        ("stderr", Terminal, "\rEpoch 1: 100%.*\x1b"),
        ("stdout", Notebook, "\rEpoch 1: 100%[^\x1b]*$"),
    ],
)
def test_progress_is_redrawn_in_place(monkeypatch, capsys, name, kind, bar):
    monkeypatch.setattr(sys, name, screen := kind())
    hotrow.Classifier(epochs=2).fit(X, Y)
    assert re.search(bar, screen.getvalue())
    assert "hotrow-" not in capsys.readouterr().out + screen.getvalue()


def test_it_imports_no_framework_and_survives_a_fork():
    script = """
import hotrow, os
from shoppers import *
X, Y = shoppers()
model = hotrow.Classifier(**QUICK).fit(X, Y)
assert not {"torch", "sklearn"} & sys.modules.keys()
if os.fork() == 0:
    print(model.fit(X, Y).predict(X).shape, flush=True)
    os._exit(0)
os.wait()
"""
    assert python(script).communicate(timeout=60)[0] == "(4000,)\n"
