"""The entry point of the `hrl` script, which picks the command or prints the usage."""

import argparse
import gc
import sys
from collections.abc import Sequence
from contextlib import suppress

from experiments.cli.choices import PARTS, described_choices
from experiments.cli.process import tune_process
from experiments.commands import COMMANDS

_ARGUMENTS = "[group=option ...] [key=value ...] [--multirun] [--config-dir DIR] [--cfg job]"
_USAGE = "\n".join(
    [
        f"usage: hrl COMMAND {_ARGUMENTS}",
        "",
        *(f"  {name:<9} {summary}" for name, summary in COMMANDS.items()),
        "",
        "hrl COMMAND --help describes the experiments, and the options for each of their parts.",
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
        return _show(_USAGE)
    if command not in COMMANDS:
        print(f"hrl: there is no command {command!r}\n\n{_USAGE}", file=sys.stderr)
        return 2
    parser = argparse.ArgumentParser(f"hrl {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-cd", "--config-dir")
    if (flags := parser.parse_known_args(arguments)[0]).help:
        return _show(_help(command, flags.config_dir))

    # Imported late, so that a help does not wait for Hydra.
    from experiments.cli.hydra_parser import patch_hydra_parser
    from experiments.cli.launch import launch
    from experiments.cli.search import search

    patch_hydra_parser()
    try:
        succeeded = search(arguments) if command == "search" else launch(command, arguments)
        return 0 if succeeded else 1
    except KeyboardInterrupt:
        print("hrl: interrupted", file=sys.stderr)
        return 130


def _help(command: str, own_folder: str | None) -> str:
    from experiments.config.unread import READERS  # late, as the usage needs no schemas

    groups = [group for group in ("experiment", *PARTS) if command in READERS[group]]
    return "\n\n".join(
        [
            f"usage: hrl {command} {_ARGUMENTS}",
            COMMANDS[command],
            *(described_choices(group, own_folder) for group in groups),
            f"hrl {command} --cfg job prints every key with its value.",
        ]
    )


def _show(text: str) -> int:
    with suppress(BrokenPipeError):  # `head` has seen enough
        print(text)
    return 0
