"""The files that the manual's commands read. Each module here adds some, with @sample."""

import importlib
import pkgutil
import subprocess

MAKERS = {}


def sample(name):
    """For a function that writes the file or folder at the path that it is given."""
    return lambda make: MAKERS.setdefault(name, make)


def made(name, store):
    """The sample's path in the folder `store`. It is made the first time."""
    if not (store / name).exists():
        MAKERS[name](store / name)
    return store / name


def hotrow(*words):
    subprocess.run(["hotrow", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
