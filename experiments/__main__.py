"""`python -m experiments` is `hrl`, run by a chosen interpreter."""

from experiments.cli import script

if __name__ == "__main__":
    script()
