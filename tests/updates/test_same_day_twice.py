"""A job that is run again by mistake."""

from tables import Folder


def test_an_update_on_rows_that_the_model_knows_names_that_cause(tmp_path):
    folder = Folder(tmp_path)
    folder.run("generate log.csv --format events --rows 100000", device="")
    folder.run("generate day.csv --format events --rows 15000 --first_day 7 --days 1", device="")
    folder.run("train --train_data log.csv --label bought --time_column time --epochs 1 "
               "--id_statistics --output_dir run")  # fmt: skip
    update = "train --init_from run --train_data day.csv --output_dir run --overwrite"
    assert "Give only new rows" not in folder.run(update)
    again = folder.run(update)
    assert "Give only new rows" in again and "kept unchanged" in again
