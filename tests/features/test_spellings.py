"""Dates, lists and quotes as people write them give the clean file's result, or name the option."""

import json
import resource
import subprocess
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import DEVICE, HOTROW, Folder, as_text, cell_text, clicks

TABLE = clicks(300)
QUICK = "--label clicked --epochs 1 --feature_worth=false"
EARLY_DAYS = TABLE | {"seen": [t.replace(day=t.day % 12 + 1) for t in TABLE["seen"]]}
DENVER = timezone(timedelta(hours=-7))


def spelt(kind, spell, table=TABLE):
    return as_text(table, lambda v: spell(v) if type(v) is kind else cell_text(v))


def dated(form, table=TABLE):
    return spelt(datetime, lambda t: t.strftime(form), table)


def serial(time):
    return repr((time - datetime(1899, 12, 30, tzinfo=UTC)) / timedelta(days=1))


SETTLED = {
    **{
        form: dated(form)
        for form in (
            "%d.%m.%Y %H:%M",
            "%d/%m/%Y %H:%M:%S",
            "%-m/%-d/%Y %-I:%M:%S %p",
            "%-m/%-d/%y %-H:%M",
            "%d %b %Y %H:%M",
            "%B %-d, %Y %H:%M",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%d/%b/%Y:%H:%M:%S +0000",
            "%Y/%-m/%-d %-H:%M",
        )
    },
    "zone after a space": spelt(datetime, lambda t: f"{t.astimezone(DENVER):%F %T %z}"),
    "Python's lists": spelt(list, repr),
    "Python's tuples": spelt(list, lambda items: repr(tuple(items))),
    "NumPy's strings in a list": spelt(list, lambda items: repr(list(np.array(items)))),
    "NumPy's arrays": spelt(list, lambda items: str(np.array(items))),
    "JSON's lists": spelt(list, json.dumps),
    "PostgreSQL's arrays": spelt(list, lambda items: "{" + ",".join(items) + "}"),
}
GIVEN = {
    "--time_format %Y%m%d%H": dated("%Y%m%d%H"),
    "--time_format seen=%Y-%d-%mT%H:%M": dated("%Y-%d-%mT%H:%M"),
    "--time_format seen=spreadsheet": spelt(datetime, serial),
    "--time_format seen=ms": spelt(datetime, lambda t: str(int(t.timestamp() * 1000))),
    "--list_separator tags=,": spelt(list, ",".join),
    "--list_separator ::": spelt(list, "::".join),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    made = Folder(tmp_path_factory.mktemp("spellings"))
    made.write("train.csv", TABLE)
    made.train(f"{QUICK} --time_column seen")
    return made


def check_same(model, text, options=""):
    clean = model.scores("train.csv").tolist()
    model.write("form", text)
    assert model.scores(f"form {options}").tolist() == clean
    model.train(f"{QUICK} --time_column seen --overwrite {options}", data="form", run="again")
    assert model.scores("form", run="again").tolist() == clean


@pytest.mark.parametrize("form", SETTLED)
def test_a_spelling_that_the_column_settles(model, form):
    check_same(model, SETTLED[form])


@pytest.mark.parametrize("option", GIVEN)
def test_a_spelling_that_an_option_gives_is_saved(model, option):
    check_same(model, GIVEN[option], option)


def test_dates_that_settle_nothing_name_the_option(model, folder):
    folder.write("train.csv", dated("%d/%m/%Y %H:%M", EARLY_DAYS))
    assert "--time_format" in folder.train(QUICK)
    assert "may have the day or the month first" in folder.train(
        f"{QUICK} --time_column seen --overwrite", status=1
    )
    predict = f"predict --model {model.path}/run --data train.csv --output out.csv"
    assert "--time_format" in folder.run(predict, status=1)
    folder.write("train.csv", spelt(datetime, serial))
    assert "--time_format spreadsheet" in folder.run(predict, status=1)


def test_the_trainings_order_holds_until_a_file_shows_another(folder):
    folder.write("train.csv", dated("%d/%m/%Y %H:%M"))
    folder.train(QUICK)
    for table, form in [(EARLY_DAYS, "%d/%m/%Y %H:%M"), (TABLE, "%m/%d/%Y %H:%M")]:
        folder.write("clean", table)
        folder.write("form", dated(form, table))
        assert folder.scores("form").tolist() == folder.scores("clean").tolist()


def test_a_date_far_down_a_file_settles_the_order(folder):
    rows = 150_000
    folder.write(
        "train.csv", "day,clicked\n" + "01/02/2024,0\n01/03/2024,1\n" * rows + "01/13/2024,1\n"
    )
    folder.write("clean", "day\n" + "2024-01-02\n2024-01-03\n" * rows + "2024-01-13\n")
    folder.train("--label clicked --limit_train_batches 1", data="train.csv")
    assert (
        folder.json("run/model/manifest.json")["columns"]["used"][0]["date_order"] == "month_first"
    )
    folder.write("iso.csv", "day,clicked\n" + "2024-01-02,0\n2024-01-03,1\n" * 50)
    folder.train(QUICK, data="iso.csv", run="iso")
    assert np.array_equal(folder.scores("train.csv", run="iso"), folder.scores("clean", run="iso"))


def test_the_unit_of_epoch_times_is_saved(folder):
    days = [(f"{(1_700_000_000 + 86400 * n) * 1000},{n % 2}\n") for n in range(99)]
    folder.write("train.csv", "ts,clicked\n" + "".join(days))
    folder.train(QUICK)
    folder.write("counts", "ts\n1704067200\n1704067200000000\n86400000\n")
    folder.write("dates", "ts\n2024-01-01\n2024-01-01\n1970-01-02\n")
    assert folder.scores("counts").tolist() == folder.scores("dates").tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--time_format dd/MM/yyyy", "Give a format of strptime's"),
        ("--time_format %d.%m.%Y", "fits no column"),
        ("--time_format when=ms", 'names the column "when"'),
        ("--list_separator ;", "fits no column"),
        ("--features price,clicked", "which is a label"),
        ("--features price --dense visits", "and --features does not"),
    ],
)
def test_an_option_that_fits_nothing_is_refused(model, options, cause):
    assert cause in model.train(f"{QUICK} {options}", run="refused", status=2)


def test_features_are_the_only_columns_used(model):
    said = model.train(f"{QUICK} --features TAGS,price --time_column seen", run="few")
    assert model.roles("few") == {"price": "number", "tags": "list", "clicked": "label"}
    assert "6 columns (not in --features)" in said


def test_words_that_look_like_lists_name_the_option(folder):
    folder.write("train.csv", spelt(list, " ".join))
    assert '--list_separator "tags= "' in folder.train(QUICK)


def test_words_in_brackets_are_not_all_lists(folder):
    values = {
        "band": ["[0-10)", "(10, 20]"] * 50,
        "source": ["(not set)", "(direct)"] * 50,
        "author": ["[deleted]", "ann", "bo", "cy"] * 25,
        "extra": ['{"a": 1}', '{"a": 2}'] * 50,
    }
    folder.write("train.csv", values | {"clicked": [0, 1] * 50})
    folder.train(QUICK)
    assert folder.roles() == dict.fromkeys(values, "category") | {"clicked": "label"}


def test_a_list_that_numpy_cut_short_is_refused(folder):
    folder.write("train.csv", {"items": [str(np.arange(n)) for n in (2, 2000)], "clicked": [0, 1]})
    assert "line 3: column items: the list has" in folder.train(QUICK, status=1)


def test_all_stray_words_are_named_at_once(folder):
    rows = ["1,2,0\n", "3,4,1\n"] * 200 + ["free,1,0\n", "tbd,1,0\n", "1,-,1\n"]
    folder.write("train.csv", "a,b,clicked\n" + "".join(rows))
    said = folder.train(QUICK, status=1)
    assert 'line 402: column a: "free" is not a number' in said
    assert 'of a, b are "free", "tbd", "-"' in said


@pytest.mark.parametrize("copies", [1, 30_000])
def test_quotes_in_an_unquoted_tsv_are_text(folder, copies):
    titles = ['"Cut short', 'Screen 27"', '"Weird Al" live', "plain"]
    pq.write_table(
        pa.table({"title": titles * 9, "x": [1] * 36, "clicked": [0, 1] * 18}),
        folder.path / "typed",
    )
    folder.train(QUICK, data="typed")
    rows = titles[:1] + titles[3:] * copies + titles[1:]
    folder.write("new", "x\ttitle\n" + "".join(f"1\t{title}\n" for title in rows))
    known = dict(zip(titles, folder.scores("typed"), strict=False))
    assert len(set(known.values())) == 4
    np.testing.assert_allclose(folder.scores("new"), [known[row] for row in rows], rtol=1e-5)


def test_quotes_that_may_join_two_rows_of_a_csv_are_refused(folder):
    folder.write("train.csv", "x,title,clicked\n" + "1,a,0\n2,b,1\n" * 9 + '1,"Cut,0\n2,27",1\n')
    assert "line 20: a quote opens" in folder.train(f"{QUICK} --skip_bad_rows", status=1)


def test_backslash_escapes_hold_across_blocks(folder):
    words = ['a \\"b\\", c', "C:\\\\dir\\\\", '5\\"', "one\ntwo"]
    plain = ['a "b", c', "C:\\dir\\", '5"', "one\ntwo"]
    folder.write("train.csv", {"word": plain * 30_000, "clicked": [0, 1] * 60_000})
    folder.write("escaped", "word,clicked\n" + "".join(f'"{word}",0\n' for word in words) * 30_000)
    folder.train(f"{QUICK} --limit_train_batches 1")
    assert len(set(folder.scores("train.csv")[:4])) == 4
    np.testing.assert_allclose(folder.scores("escaped"), folder.scores("train.csv"), rtol=1e-5)


@pytest.mark.parametrize("second", ["b,a,clicked", "a,b,new,clicked", "\ufeffA,CLICKED,B"])
def test_rows_are_not_read_under_another_header(folder, second):
    folder.write("train.csv", "a,b,clicked\n" + "x,y,0\nu,v,1\n" * 9 + f"{second}\ny,x,0\n")
    said = folder.train(f"{QUICK} --skip_bad_rows", status=1)
    assert "line 20: this is another header" in said


def test_a_joined_files_header_may_have_a_byte_order_mark(model):
    header, rows = as_text(TABLE).split("\n", 1)
    model.write("joined", f"{header}\n{rows}\ufeff{header.upper()}\n{rows}")
    np.testing.assert_allclose(
        model.scores("joined"), np.tile(model.scores("train.csv"), 2), rtol=1e-5
    )


def test_short_rows_and_long_lists_are_refused_in_little_memory(folder):
    folder.write("short", ",".join(f"c{i}" for i in range(900)) + ",clicked\n" + "1\n" * 400_000)
    lists = pa.FixedSizeListArray.from_arrays(np.zeros(1500 * 30_000, "int8"), 30_000)
    pq.write_table(pa.table({"seen": lists, "clicked": [0, 1] * 750}), folder.path / "long")
    for data, cause in [
        ("short", "line 2: it has 1 field"),
        ("long", "row 1: column seen: the list has 30,000"),
    ]:
        done = subprocess.run(
            [HOTROW, "train", *DEVICE.split(), "--train_data", data, "--label", "clicked"],
            cwd=folder.path,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30)),
        )
        assert cause in done.stderr


def test_ids_of_three_digits_between_commas_are_no_thousands(folder):
    table = TABLE | {"tags": [[100 + int(tag[1]) for tag in row] for row in TABLE["tags"]]}
    del table["city"]  # It has commas too.
    folder.write("bars.csv", table)
    folder.write("train.csv", spelt(list, lambda items: ",".join(map(str, items)), table))
    assert 'add --list_separator "tags=,"' in folder.train(QUICK, run="guess")
    folder.train(QUICK, data="bars.csv", run="bars")
    folder.train(f"{QUICK} --list_separator ,")
    assert folder.checksums() == folder.checksums("bars")


def test_python_sets_with_empty_ones(folder):
    folder.write("bars.csv", TABLE)
    folder.write("train.csv", spelt(list, lambda v: f"{{{repr(v)[1:-1]}}}" if v else "set()"))
    folder.train(QUICK, data="bars.csv", run="bars")
    folder.train(QUICK)
    assert folder.checksums() == folder.checksums("bars")


@pytest.mark.parametrize(
    ("spell", "form"),
    [(lambda t: t.strftime("%Y%m%d"), "%Y%m%d"), (lambda t: int(t.timestamp() * 1000), "ms")],
)
def test_dates_that_are_numbers_get_the_option_that_reads_them(folder, spell, form):
    table = TABLE | {"seen": [t.replace(hour=0) for t in TABLE["seen"]]}
    folder.write("clean.csv", as_text(table).replace("seen", "signup", 1))
    folder.write("train.csv", spelt(datetime, spell, table).replace("seen", "signup", 1))
    assert f'add --time_format "signup={form}"' in folder.train(QUICK, run="numbers")
    line = "predict --output s.csv --model"
    assert "it has a time, 2024-" in folder.run(f"{line} numbers --data clean.csv", status=1)
    folder.train(QUICK, data="clean.csv", run="clean")
    folder.train(f"{QUICK} --time_format signup={form}")
    assert folder.checksums() == folder.checksums("clean")
    if form != "ms":
        assert f"--time_format {form}" in folder.run(f"{line} clean --data train.csv", status=1)
