import argparse

import pytest

from experiments.cli import main


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        (["seed=37", "--cfg", "job"], "seed: 37"),
        (["--hydra-help"], "Install or Uninstall shell completion"),
    ],
)
def test_commands_parse_where_argparse_takes_only_strings_as_help(
    flags, printed, monkeypatch, capsys
):
    """Python 3.14's argparse is that strict by itself."""
    add, helps = argparse.ArgumentParser.add_argument, []

    def record(parser, *names, **settings):
        helps.append(settings.get("help", ""))
        return add(parser, *names, **settings)

    monkeypatch.setattr(argparse.ArgumentParser, "add_argument", record)
    try:
        code = main(["train", *flags])
    except SystemExit as stop:  # Hydra exits after a help
        code = stop.code
    assert code == 0
    assert printed in capsys.readouterr().out
    assert {type(text) for text in helps} == {str}
    assert argparse.ArgumentParser.__module__ == "argparse"
