"""`python -m experiments` is `hrl`, run by a chosen interpreter."""

import sys

from experiments.cli import main

if __name__ == "__main__":
    sys.exit(main())
