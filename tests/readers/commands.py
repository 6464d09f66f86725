"""Runs hotrow with a small model, as a shell's `2>&1` would."""

import subprocess
from pathlib import Path

HOTROW = Path(__file__).parents[2] / "build" / "hotrow"
SMALL = (
    "--embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 8,1 --device cpu "
    "--threads 1 --num_embeddings 300"
)


def hotrow(directory, command, status=0):
    done = subprocess.run(
        [HOTROW, *command.split()],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout
