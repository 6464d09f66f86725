import re

import numpy as np
import pytest
from tables import clicks, coin

QUICK = "--label clicked --epochs 1"
ROWS = 2000
RNG = np.random.default_rng(0)
LABELS = [0, 1] * (ROWS // 2)


def test_each_kind_of_column_gets_its_role_and_is_printed(trained):
    assert trained.roles() == {
        "user_id": "category",
        "city": "category",
        "price": "number",
        "visits": "number",
        "member": "category",
        "seen": "time",
        "tags": "list",
        "clicked": "label",
    }
    for line in (
        "numbers +price, visits",
        "lists +tags",
        r"left out +request \(differs in every row\)",
    ):
        assert re.search(line, trained.said)


def test_names_and_values_tell_ids_from_quantities(folder):
    few = RNG.integers(50, size=ROWS)
    columns = {
        "itemId": (few, "category"),
        "C14": (few, "category"),
        "paid": (few, "number"),
        "area": ([f"{n:05}" for n in few], "category"),
        "shop": (RNG.integers(300, size=ROWS), "number_and_id"),
        "income": (RNG.integers(10**7, size=ROWS), "number"),
        "created_at": (1.7e12 + RNG.integers(10**9, size=ROWS), "time"),
        "day": ([f"2024/03/{n % 28 + 1:02}" for n in few], "time"),
        "basket": ([[n, 7][: 1 + n % 2] for n in few], "list"),
        "index": (RNG.permutation(ROWS), None),
        "order_id": (RNG.permutation(ROWS) * 977, None),
        "__index_level_0__": (np.arange(ROWS) * 9, None),
        "nothing": ([None] * ROWS, None),
        "": (range(ROWS), None),
    }
    folder.write("train.csv", {name: c[0] for name, c in columns.items()} | {"clicked": LABELS})
    folder.train(QUICK)
    assert folder.roles() == {name: c[1] for name, c in columns.items() if c[1]} | {
        "clicked": "label"
    }


def test_flags_and_a_config_override_roles(folder):
    folder.write("train.csv", clicks(200))
    folder.write("roles.toml", 'sparse = ["VISITS", "request"]\nignore = ["tags", "seen"]\n')
    folder.train(f"{QUICK} --config roles.toml --dense user_id,member --ignore city")
    assert folder.roles() == {
        "request": "category",
        "user_id": "number",
        "price": "number",
        "visits": "category",
        "member": "number",
        "seen": "time",
        "tags": "list",
        "clicked": "label",
    }


@pytest.mark.parametrize(
    ("word", "remedy"),
    [
        ("unknown", "--missing_values"),
        ("$12", "plain numbers"),
        ("3kg", "plain numbers"),
        ("3/4/2024", "2024-03-31"),
    ],
)
def test_many_words_among_numbers_are_announced(folder, word, remedy):
    folder.write("train.csv", {"x": [1.5, 2, word, 4] * (ROWS // 4), "clicked": LABELS})
    said = folder.train(QUICK)
    assert (
        f'column "x" is a category, because it has words such as "{word}" (train.csv: line 4)'
        in said
    )
    assert remedy in said
    folder.train(f"{QUICK} --missing_values {word} --overwrite")
    assert folder.roles()["x"] == "number"
    assert np.isfinite(folder.scores("train.csv")).all()


def test_a_column_or_a_label_that_starts_late_is_still_seen(folder):
    early = 400_000
    folder.write("train.csv", "x,late,y\n" + "1,,no\n" * early + "2,0.5,yes\n" * 50)
    folder.train("--label y --positive_label yes --limit_train_batches 1 --limit_val_batches 1")
    assert folder.roles() == {"x": "number", "late": "number", "y": "label"}


def test_two_words_need_the_positive_one_stated(folder):
    x = RNG.normal(size=ROWS)
    folder.write("train.csv", {"x": x, "y": [("None", "Leave")[c] for c in coin(RNG, 3 * x)]})
    assert "--positive_label" in folder.train("--label y", status=1)
    assert "--positive_label" in folder.train("--label y --positive_label go", status=1)
    for word, sign in (("leave", 1), ("NONE", -1)):
        folder.train(f"--label y --positive_label {word} --epochs 3 --overwrite")
        assert sign * np.corrcoef(x, folder.scores("train.csv", label="y"))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("", 2, "Say which to predict with --label; it has: request, user_id"),
        ("--label click", 1, '--label names the column "click", but the header has only: request'),
        ("--label clicked --positive_label yes", 2, "not the positive value of any label"),
        ("--label clicked --time_column clicked", 2, "cannot be the --time_column"),
        ("--label price --task binary", 1, "A binary label has two"),
        ("--label clicked --ignore Clicked", 2, "by --label and again by --ignore"),
        ("--label clicked --weight_column city", 1, "is not a weight"),
        ("--label clicked --time_column city", 1, "is not a time"),
        (
            "--label clicked --val_data narrow.csv",
            1,
            'narrow.csv: the model needs the column "user_id"',
        ),
        ("--label clicked,member --undersampling_rate 0.5", 2, "a single label"),
    ],
)
def test_options_that_do_not_fit_the_table_are_refused(folder, options, status, cause):
    folder.write("train.csv", clicks(100))
    folder.write("narrow.csv", "price,clicked\n1,1\n")
    assert cause in folder.train(options, status=status)


def test_an_id_that_repeats_only_after_the_sample_is_kept(folder):
    rows = (f"r{row},u{row % 300_000},{row % 2}\n" for row in range(600_000))
    folder.write("train.csv", "request,user,clicked\n" + "".join(rows))
    folder.train("--label clicked --limit_train_batches 1 --limit_val_batches 1")
    assert folder.roles() == {"user": "category", "clicked": "label"}
