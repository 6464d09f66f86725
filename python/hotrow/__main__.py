"""The `hotrow` command. This process becomes the binary, so launchers' signals reach it."""

import os
import sys
from pathlib import Path


def main() -> None:
    binary = Path(__file__).parent / "bin" / "hotrow"
    os.execv(binary, [str(binary), *sys.argv[1:]])


if __name__ == "__main__":
    main()
