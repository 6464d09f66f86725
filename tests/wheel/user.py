"""A user's virtual environment outside the checkout, and the job that every install must do."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BWRAP = ROOT / "build/tools/bin/bwrap"


class User:
    def __init__(self, home, version):
        self.home, self.python = home, ROOT / "build/pythons" / version
        subprocess.run([self.python / "bin/python", "-m", "venv", home], check=True)
        shutil.copytree(ROOT / "examples", home / "examples")

    def run(self, line, *words, within=(), **variables):
        """`words` are not split. `within` is a command that runs the others."""
        done = subprocess.run(
            [*within, *line.split(), *words],
            cwd=self.home,
            env=os.environ | {"PATH": f"{self.home}/bin:{os.environ['PATH']}"} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-8000:]
        assert "nanobind:" not in done.stdout
        return done.stdout

    def package(self):
        (found,) = self.home.glob("lib/*/site-packages/hotrow")
        return found

    def do_the_main_job(self, within=()):
        def run(line, *words):
            return self.run(line, *words, within=within, CUDA_VISIBLE_DEVICES="")

        run("hotrow generate log.csv --format events --rows 60000")
        run("hotrow generate today.csv --format events --rows 9000 --first_day 7 --days 1")
        said = run("hotrow train --train_data log.csv --label bought --time_column time "
                   "--output_dir run --nproc_per_node 2")  # fmt: skip
        assert float(re.findall(r"AUROC over val set: (0.\d+)", said)[-1]) > 0.7
        run("hotrow train --init_from run --train_data today.csv --output_dir updated")
        run("hotrow predict --model updated --data today.csv --output scores.parquet")
        run("hotrow export --model updated --output model.onnx")
        run("python -c", (Path(__file__).parent / "ask_server.py").read_text())
        assert float(re.search(r"Test AUC: (\S+)", run("python examples/fit_frame.py"))[1]) > 0.75
