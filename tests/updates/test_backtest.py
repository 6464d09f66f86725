"""`hotrow backtest` against the commands that it stands for."""

import numpy as np
import pytest
from event_logs import NEXT_ITEM, walks
from shop_days import DAY, FIRST, FIRST_SECOND, day, end_to_end
from tables import Folder, auc, rows_of

BACKTEST = f"backtest --train_data log.csv {FIRST} --every 1d"


def figures(folder, output="out", name="AUC"):
    results = folder.json(f"{output}/backtest.json")
    return {one["name"]: one["figures"][name] for one in results["strategies"]}


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("walked"))
    made.write("log.csv", end_to_end(map(day, range(6))))
    made.said = made.run(f"{BACKTEST} --update_every 1,2 --output_dir out")
    return made


def test_each_figure_is_that_of_the_plain_commands(walked):
    for number in range(6):
        walked.write(f"{number}.csv", day(number))
    walked.train(FIRST, "0.csv 1.csv 2.csv", "first")
    walked.train("--init_from first", "3.csv", "once")
    walked.train("--init_from once", "4.csv", "twice")
    walked.train("--init_from first", "3.csv 4.csv", "both")
    walked.train(FIRST, "0.csv 1.csv 2.csv 3.csv", "four")
    walked.train(FIRST, "0.csv 1.csv 2.csv 3.csv 4.csv", "five")
    models = {
        "never retrain": ["first"] * 3,
        "update each period": ["first", "once", "twice"],
        "update every 2 periods": ["first", "first", "both"],
        "from scratch each period": ["first", "four", "five"],
    }
    wanted = {
        name: np.array(
            [
                auc(day(n)["clicked"], walked.scores(f"{n}.csv", run))
                for n, run in enumerate(runs, 3)
            ]
        )
        for name, runs in models.items()
    }
    got = figures(walked)
    assert got.keys() == wanted.keys()
    for name, own in wanted.items():
        gains = own - wanted["never retrain"]
        assert got[name]["periods"] == pytest.approx(own, abs=1e-5)
        assert got[name]["difference"] == pytest.approx(gains.mean(), abs=1e-5)
        assert got[name]["standard_error"] == pytest.approx(gains.std(ddof=1) / 3**0.5, abs=1e-5)
        assert f"{own.mean():.4f}" in walked.said


def test_it_leaves_its_results_and_no_model(walked):
    assert sorted(path.name for path in (walked.path / "out").iterdir()) == [
        "backtest.html",
        "backtest.json",
    ]
    assert (walked.path / "out/backtest.html").read_text().count("<svg") == 2
    results = walked.json("out/backtest.json")
    assert results["periods"] == ["2024-01-04", "2024-01-05", "2024-01-06"]
    assert [one["runs"] for one in results["strategies"]] == [0, 2, 1, 2]
    assert "--overwrite" in walked.run(f"{BACKTEST} --output_dir out", status=2)


def test_ranks_change_only_rounding(walked):
    walked.run(f"{BACKTEST} --retrain_every 0 --nproc_per_node 2 --output_dir ranks")
    for name, own in figures(walked, "ranks").items():
        assert own["periods"] == pytest.approx(figures(walked)[name]["periods"], abs=0.02)


def test_no_model_has_seen_the_period_that_it_scores(folder):
    log = end_to_end(day(number, 600, 40) for number in range(5))
    # Each day has items of its own, which alone decide the label.
    log |= {"clicked": [hash((item, 1)) // 7 % 2 for item in log["item"]]}
    log["at"] = [20240128 + (at - FIRST_SECOND) // DAY for at in log["at"]]
    log["at"] = [20240201 if at == 20240132 else at for at in log["at"]]
    log["at"][0] = None
    folder.write("log.csv", rows_of(log, np.random.default_rng(0).permutation(3000)))
    assert "1 rows have no" in folder.run(f"{BACKTEST} --first 2d --epochs 2 --output_dir out")
    assert folder.json("out/backtest.json")["periods"][-1] == "2024-02-01"
    assert all(abs(own["mean"] - 0.5) < 0.08 for own in figures(folder).values())


def test_other_tasks_have_their_own_figures(folder):
    folder.write("log.csv", end_to_end(day(number, 500) for number in range(4)))
    options = (
        "--label price,mood --time_column at --user_column user --item_column item --history 3"
    )
    folder.run(f"backtest --train_data log.csv {options} --every 1d --epochs 2 --output_dir out")
    assert figures(folder, name='RMSE of "price"')["update each period"]["mean"] < 2.5
    assert figures(folder, name='log loss of "mood"')["update each period"]["mean"] < 1.2

    folder.write("walks.csv", walks(400))
    folder.run(
        f"backtest --train_data walks.csv {NEXT_ITEM} --every 3 --epochs 8 --retrain_every 0 "
        "--output_dir next"
    )
    assert figures(folder, "next", "NDCG@10")["update each period"]["mean"] > 0.3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--every 1w", "has 1 period"),
        ("--first 5d", "Shorten --first"),
        ("--every soon", "such as 90s"),
        ("--val_data log.csv", "one run of"),
    ],
)
def test_options_that_cannot_work_are_refused(walked, options, cause):
    line = BACKTEST.removesuffix(" --every 1d") if "--every" in options else BACKTEST
    assert cause in walked.run(f"{line} {options}", status=2)
