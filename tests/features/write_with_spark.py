"""Remakes tests/fixtures/spark. It needs Java and `pip install pyspark`; the tests do not."""

import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession, functions
from typed_table import typed_table

FIXTURES = Path(__file__).parents[1] / "fixtures" / "spark"


def main():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False)
    spark = builder.config("spark.sql.session.timeZone", "America/Denver").getOrCreate()
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    # Spark has no UUID, and in most releases no time of day.
    table = typed_table().drop_columns(["opens", "waited"])
    devices = [value and str(uuid.UUID(str(value))) for value in table["device"].to_pylist()]
    table = table.set_column(table.column_names.index("device"), "device", pa.array(devices))
    FIXTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, f"{folder}/source.parquet")
        frame = spark.read.parquet(f"{folder}/source.parquet").coalesce(1)
        frame.write.parquet(f"{folder}/parquet")
        lists = {name: functions.to_json(name) for name in ("tags", "basket")}
        frame.withColumns(lists).write.csv(f"{folder}/csv", header=True)
        for form in ("parquet", "csv"):
            shutil.copy(next(Path(folder, form).glob("part-*")), FIXTURES / f"table.{form}")


if __name__ == "__main__":
    main()
