"""The entry point of the `hrl` script, which picks the command or prints the usage."""

import gc
import sys
from collections.abc import Sequence
from contextlib import suppress

from experiments.cli.process import tune_process
from experiments.commands import COMMANDS

_USAGE = "\n".join(
    [
        "usage: hrl <command> [key=value ...] [--multirun] [--cfg job] [--help]",
        "",
        *(f"  {name:<9} {summary}" for name, summary in COMMANDS.items()),
        "",
        "hrl <command> --help lists the config groups and keys.",
    ]
)


def script() -> None:
    """Run `main` as a whole program: tune the process first, and exit with its code."""
    tune_process()
    code = main()
    gc.collect()  # frees the command's envs, which a frozen collector would leave behind
    gc.freeze()  # or Python spends a second on taking the libraries apart before it exits
    sys.exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default that of `sys.argv`, and return its exit code."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        with suppress(BrokenPipeError):  # `head` has seen enough
            print(_USAGE)
        return 0
    if command not in COMMANDS:
        print(f"hrl: there is no command {command!r}\n\n{_USAGE}", file=sys.stderr)
        return 2

    # Imported late, so that the usage does not wait for Hydra.
    from experiments.cli.config_files import register_config_sources
    from experiments.cli.hydra_parser import patch_hydra_parser
    from experiments.cli.launch import launch
    from experiments.cli.search import search

    patch_hydra_parser()
    register_config_sources()
    try:
        succeeded = search(arguments) if command == "search" else launch(command, arguments)
        return 0 if succeeded else 1
    except KeyboardInterrupt:
        print("hrl: interrupted", file=sys.stderr)
        return 130
