"""Updates, a backtest and the server, here so that the sanitizers see them too."""

import json
import random

import numpy as np
from running import DEVICE, ENVIRONMENT, HOTROW, hotrow, predict
from served import as_rows
from serving.server import serving
from serving.soak import Soak, point
from shop_days import FIRST, day, end_to_end
from tables import as_text


def test_from_a_log_to_an_updated_model_in_service(tmp_path):
    (tmp_path / "log.csv").write_text(as_text(end_to_end(day(number, 200) for number in range(4))))
    today = day(6, 200)
    today["price"] = [price - 5 for price in today["price"]]
    (tmp_path / "today.csv").write_text(as_text(today))
    hotrow(
        tmp_path, f"backtest --train_data log.csv {FIRST} --every 1d --epochs 1 --output_dir out"
    )
    hotrow(
        tmp_path,
        f"train --train_data log.csv {FIRST} --epochs 1 --id_statistics --output_dir first",
    )
    changes = "--forget_after 4d --ignore city --sparse mood --label clicked,bought --accept_worse"
    hotrow(
        tmp_path,
        f"train --init_from first --train_data today.csv {changes} --epochs 1 --output_dir run",
    )

    link, models = tmp_path / "live", [tmp_path / run / "model" for run in ("run", "first")]
    point(link, models[0])
    request = {"rows": as_rows(today)}
    command = [HOTROW, "serve", "--model", link, "--port=0", "--max_wait=60", *DEVICE.split()]
    with serving(command, ENVIRONMENT) as server:
        scores = server.ask("/predict", request).json()["scores"]
        np.testing.assert_allclose(
            np.transpose(list(scores.values())),
            predict(tmp_path, "today.csv"),
            1e-5,
            equal_nan=False,
        )
        dice, body = (
            random.Random(0),
            json.dumps({"context": {"item": 1}, "rows": [{"user": "u1", "price": 2}] * 2}),
        )
        for _ in range(200):
            at = dice.randrange(len(body))
            damaged = (
                body[:at]
                + dice.choice(['"', "[]", "{}", "1", "null", ""])
                + body[at + dice.randrange(4) :]
            )
            assert server.ask("/predict", damaged.encode()).status in (200, 400)
        assert [server.ask(path).status for path in ("/", "/metrics", "/v2/models/live")] == [
            200
        ] * 3
        assert Soak(server, link, models, [request]).run(3).failures == []
    assert server.process.returncode == 0
