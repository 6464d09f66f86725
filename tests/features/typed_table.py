"""A seeded table with a column of each type, whose values are awkward to write as text."""

import random
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa

ROWS = 160
WORDS = ["plain", 'say "hi", now', "a\\b", "São Paulo", "two\nlines", '5"', "it's", "2024-01-01"]


def typed_table(seed=0, rows=ROWS):
    rng = random.Random(seed)
    start = datetime(2024, 2, 1, tzinfo=UTC)

    def drawn(values, kind):
        values = [*values, None]
        return pa.array([values[int(rng.random() * len(values))] for _ in range(rows)], kind)

    tags = ["red", "dark blue", "x,y", "it's", "é"]
    uuids = [uuid.UUID(int=rng.getrandbits(128)) for _ in range(4)]
    return pa.table(
        {
            "user_id": drawn([0, -5, 12345678, 2**40 + 1], pa.int64()),
            "shop_id": drawn(map(Decimal, [0, 7, 1000]), pa.decimal128(18, 9)),
            "count": drawn(range(-3, 40), pa.int32()),
            "price": drawn([0.0, 1.5e-7, -2.25, 3e12, 19.5], pa.float64()),
            "amount": drawn(map(Decimal, ["0", "0.000000125", "12.5"]), pa.decimal128(18, 9)),
            "word": drawn(WORDS, pa.string()),
            "device": drawn([value.bytes for value in uuids], pa.binary(16)).cast(pa.uuid()),
            "member": drawn([True, False], pa.bool_()),
            "day": drawn([date(2024, 2, d) for d in (1, 16, 29)] + [date(1960, 5, 4)], pa.date32()),
            "until": drawn(
                [start + timedelta(hours=7 * n, milliseconds=250) for n in range(9)]
                + [datetime(9999, 12, 31, tzinfo=UTC)],
                pa.timestamp("us", "UTC"),
            ),
            "opens": drawn([time(0), time(9, 30), time(23, 59, 59, 500000)], pa.time64("us")),
            "waited": drawn([timedelta(seconds=s) for s in (0, 90, 200000)], pa.duration("us")),
            "tags": drawn([[], tags[:1], tags[1:], [tags[2], None]], pa.list_(pa.string())),
            "basket": drawn([[], [7], [7, 2**40, -1], list(range(40))], pa.list_(pa.int64())),
            "clicked": pa.array([row % 2 for row in range(rows)]),
        }
    )
