"""The `millrace` command, which is also `python -m millrace`."""

import sys
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    """Does what the command line says, and ends the process."""
    _native.main(sys.argv[1:])


if __name__ == "__main__":
    main()
