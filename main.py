"""Runs the `relax` command line from a checkout."""

import sys

from relax.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
