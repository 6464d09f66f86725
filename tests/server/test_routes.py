"""What the server answers, beside `predict` and `recommend`."""

import gzip
import html
import json
import re
import subprocess
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from event_logs import KEYS, NEXT_ITEM, as_log, impressions, item_table, user_table, walks
from served import ROWS, as_rows, metrics_of, served
from tables import clicks


def scores_of(server, request, **headers):
    answer = server.ask("/predict", request, headers)
    assert answer.status == 200, answer.body
    return answer.json()["scores"]


def assert_same(got, wanted):
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-6, equal_nan=False)


def test_rows_get_the_scores_of_predict(server, ranker):
    assert server.ask("/predict", {"rows": ROWS}).json().keys() == {"scores"}
    assert_same(scores_of(server, {"rows": ROWS})["clicked"], ranker.wanted)
    assert_same(scores_of(server, {"rows": ROWS[5:6]})["clicked"], ranker.wanted[5:6])
    assert scores_of(server, {"rows": []}) == {"clicked": []}


@pytest.mark.parametrize(
    "respell",
    [
        lambda row: {name: value for name, value in row.items() if value not in (None, [])},
        lambda row: {name.upper(): value for name, value in reversed(row.items())},
        lambda row: row | {"tags": "|".join(row["tags"]), "user_id": str(row["user_id"])},
    ],
)
def test_other_spellings_of_a_row_mean_the_same(server, ranker, respell):
    assert_same(
        scores_of(server, {"rows": [respell(row) for row in ROWS[:50]]})["clicked"],
        ranker.wanted[:50],
    )


@pytest.mark.parametrize("names", [["user_id"], ["tags", "price", "seen", "city"], list(ROWS[0])])
def test_a_context_holds_for_every_row(server, names):
    context = {name: ROWS[3][name] for name in names}
    rows = [{name: value for name, value in row.items() if name not in names} for row in ROWS]
    whole = scores_of(server, {"rows": [row | context for row in rows]})
    assert scores_of(server, {"context": context, "rows": rows}) == whole


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_packed_bodies(server, ranker, encoding, pack):
    body = pack(json.dumps({"rows": ROWS}).encode())
    assert_same(scores_of(server, body, **{"Content-Encoding": encoding})["clicked"], ranker.wanted)
    assert server.ask("/predict", body[:-9], {"Content-Encoding": encoding}).status == 400


def second_row(**values):
    return {"rows": [ROWS[0], ROWS[1] | values]}


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (second_row(price="cheap"), 'row 2: column price: "cheap" is not a number'),
        (second_row(seen="soon"), "row 2: column seen: "),
        (second_row(price=[1, 2]), "row 2: column price: it has a list"),
        (second_row(city={"a": 1}), "row 2: column city: "),
        (second_row(tags=[["a"]]), "row 2: column tags: "),
        (second_row(tags="a|b"), "row 2: column tags: some rows have a list"),
        (second_row(tags=list(range(5000))), "row 2: column tags: the list has 5,000"),
        (second_row(PRICE=1), "row 2: column price: it is there twice"),
        ({"context": {"price": "x"}, "rows": [{"city": "Oslo"}]}, "the context: column price: "),
        (
            {"context": {"city": "x"}, "rows": [{"city": "Oslo"}]},
            "row 1: column city: it is in the context",
        ),
        (
            {"rows": [{"userid": 1, "city": "Oslo"}]},
            'column "userid" is not the model\'s, which has "user_id"',
        ),
        ({"rows": [{"a": 1}]}, "none of the model's columns"),
        ({"context": {"userid": 1}, "rows": [{"city": "Oslo"}]}, 'the context: column "userid"'),
        (b'{"rows": [{"city": "a", "city": "b"}]}', "there twice"),
        (b'{"rows": []} {}', "near byte"),
        ({"rows": [ROWS[0], 7]}, "row 2 must be an object"),
        ({"instances": []}, 'the key "instances"'),
        ({}, "no rows"),
        ([], "must be an object"),
        (b"", "is empty"),
        (b'{"rows": [{"price": NaN}]}', "a missing value is null"),
        (b'{"rows": [{"city": "\xe9"}]}', "UTF-8"),
        (b'{"rows":' + b"[" * 100_000, "not valid JSON|nested"),
        (b'{"rows":' + b"[" * 50 + b"]" * 50 + b"}", "nested more than 8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_its_fault(server, request_, cause):
    answer = server.ask("/predict", request_)
    assert answer.status == 400
    assert re.search(cause, answer.json()["error"])


def test_absent_columns_are_named(server):
    answer = server.ask("/predict", {"rows": [{"city": "Oslo", "colour": "red"}]}).json()
    assert "user_id, price" in answer["warnings"][0]
    assert "colour" in answer["warnings"][1]


def test_a_name_that_is_misspelt_in_one_row_is_named(server):
    row = dict(ROWS[1])
    row["userid"] = row.pop("user_id")
    (warning,) = server.ask("/predict", {"rows": [ROWS[0], row]}).json()["warnings"]
    assert warning.startswith('row 2: column "userid"')


def test_escapes_and_long_numbers_are_read_exactly(server):
    def scores(row):
        return scores_of(server, b'{"rows": [%s]}' % row)["clicked"]

    plain = scores(b'{"city": "Oslo", "price": "2.5"}')
    assert scores(rb'{"c\u0069ty": "Osl\u006f", "price": 2500000000000000000000e-21}') == plain
    assert scores(b'{"city": "Osl", "price": 2.5}') != plain
    assert scores(b'{"user_id": %d}' % 10**30) == scores(b'{"user_id": "%d"}' % 10**30)


def test_other_routes_and_methods(server):
    for path in (
        "/v2/health/live",
        "/v2/health/ready",
        "/health",
        "/ready",
        "/v2/models/run/ready",
    ):
        assert server.ask(path).status == 200
    for path in ("/model/manifest.json", "/v2/models/other", "/v2/models/run/versions/2", "/../x"):
        assert server.ask(path).status == 404
    assert server.ask("/v2/repository/models/run/load", {}).status == 404
    assert server.ask("/predict").headers["Allow"] == "POST"
    assert "Use POST /predict" in server.ask("/recommend", {"user": 1}).json()["error"]


def test_metrics_count_requests_and_each_columns_values(ranker):
    with served(ranker.path / "run") as server:
        scores_of(server, {"rows": ROWS})
        scores_of(server, {"context": {"user_id": 1}, "rows": [{"city": "Oslo"}] * 7})
        server.ask("/predict", {})
        metrics = metrics_of(server)
    known = set(clicks(3000)["user_id"])
    assert metrics["hotrow_unknown_ids_total", "user_id"] == 7 + sum(
        row["user_id"] not in known for row in ROWS
    )
    assert metrics["hotrow_missing_values_total", "price"] == 7 + sum(
        row["price"] is None for row in ROWS
    )
    assert metrics["hotrow_values_total", "price"] == metrics[("hotrow_rows_total",)] == 1107
    assert metrics["hotrow_requests_total", "200", "predict"] == 2
    assert metrics["hotrow_requests_total", "400", "predict"] == 1
    assert metrics["hotrow_request_duration_seconds_bucket", "+Inf", "predict"] == 3
    assert metrics["hotrow_request_duration_seconds_sum", "predict"] > 0


def copied_request(server):
    page = server.ask("/").body.decode()
    command = html.unescape(re.search(r"<pre[^>]*>(.*)</pre>", page, re.S)[1])
    return page, json.loads(
        subprocess.run(["sh", "-c", command], capture_output=True, check=True).stdout
    )


def test_the_pages_request_works_and_names_stay_text(folder):
    name = '<b>it\'s "$(exit 1)"</b>'
    table = clicks(300)
    folder.write("train.csv", table | {name: ["<script>'"] * 300})
    folder.train("--label clicked --epochs 1")
    with served(folder.path / "run") as server:
        page, answer = copied_request(server)
        assert ("hotrow_values_total", name) in metrics_of(server)
    assert answer.keys() == {"scores"}
    assert "<b>" not in page
    assert "<script>" not in page


def test_every_task_with_histories_and_side_tables(folder):
    log = impressions(60)
    log |= {
        "kind": ["a", "b", "c"] * 480,
        "land": ["NA", None] * 720,
        "stay": [1.5 * at for at in log["at"]],
    }
    pq.write_table(pa.table(log), folder.path / "log.parquet")
    folder.write("items.csv", item_table())
    folder.write("users.csv", user_table(60))
    sides = "--history 4 --item_data items.csv --user_data users.csv"
    folder.train(f"--label clicked,kind,stay {KEYS} {sides} --epochs 1", "log.parquet")
    folder.run("predict --model run --data log.parquet --output wanted.csv")
    wanted, rows = folder.rows("wanted.csv"), as_rows(log)
    with served(folder.path / "run") as server:
        got = scores_of(server, {"rows": rows})
        assert list(got) == list(wanted[0])
        for name, own in got.items():
            assert_same(own, [float(row[name]) for row in wanted])
        items = [{"item": row["item"]} for row in rows[:30]]
        context = {"user": "u3", "at": 5}
        assert scores_of(server, {"context": context, "rows": items}) == scores_of(
            server, {"rows": [item | context for item in items]}
        )
        assert "scores" in copied_request(server)[1]


def test_a_model_of_criteos_rows(folder):
    folder.run("generate train.tsv --rows 500", device="")
    folder.train("--epochs 1", "train.tsv")
    names = [f"int_{i}" for i in range(13)] + [f"cat_{i}" for i in range(26)]
    lines = (folder.path / "train.tsv").read_text().splitlines()
    rows = [dict(zip(names, line.split("\t")[1:], strict=True)) for line in lines]
    with served(folder.path / "run") as server:
        assert_same(
            scores_of(server, {"rows": rows})["label"], folder.scores("train.tsv", label="label")
        )
        assert "scores" in copied_request(server)[1]


def test_recommendations_are_those_of_recommend(folder):
    folder.write("train.csv", walks(200))
    folder.train(f"{NEXT_ITEM} --epochs 3")
    folder.write("ask.csv", as_log({"new": ["i5", "unheard of", "i6"]}))

    def wanted(options, user):
        folder.run(f"recommend --model run --top 4 --output top.csv --overwrite {options}")
        return [row for row in folder.rows("top.csv") if row["user"] == user]

    with served(folder.path / "run") as server:
        for request, rows in (
            ({"user": "u7"}, wanted("", "u7")),
            ({"history": ["i5", "unheard of", "i6"]}, wanted("--data ask.csv", "new")),
            ({"user": "u7", "history": ["i5", "i6"]}, wanted("--data ask.csv", "new")),
        ):
            answer = server.ask("/recommend", request | {"top": 4}).json()
            assert answer["items"] == [row["item"] for row in rows]
            assert_same(answer["scores"], [float(row["score"]) for row in rows])
        assert "most popular" in server.ask("/recommend", {"user": "nobody"}).json()["warnings"][0]
        assert len(copied_request(server)[1]["items"]) == 10
        for bad in (
            {},
            {"user": [1]},
            {"user": 1, "top": 0},
            {"user": 1, "top": 1.5},
            {"history": "i5"},
        ):
            assert server.ask("/recommend", bad).status == 400
        assert metrics_of(server)["hotrow_unknown_ids_total", "item"] == 1
