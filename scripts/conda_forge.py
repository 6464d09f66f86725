"""Installs packages from conda-forge into a folder. It needs py-rattler, and no root or conda."""

import argparse
import asyncio
import shutil
from collections.abc import Sequence
from pathlib import Path

from rattler import VirtualPackage, install, solve


def create(prefix: Path, specs: Sequence[str], with_dependencies: bool = True) -> None:
    """A spec is a name, and perhaps a version such as `python 3.12.*`."""

    async def work() -> None:
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        named = {spec.split()[0] for spec in specs}
        kept = [each for each in records if with_dependencies or each.name.normalized in named]
        await install(kept, prefix.absolute(), show_progress=False)

    asyncio.run(work())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--no_deps", action="store_true", help="install only the named packages")
    args = parser.parse_args()
    is_new = not args.prefix.exists()
    try:
        create(args.prefix, args.specs, not args.no_deps)
    except BaseException:
        # make would take a folder that is half filled for a finished one.
        if is_new:
            shutil.rmtree(args.prefix, ignore_errors=True)
        raise


if __name__ == "__main__":
    main()
