"""`hrl replay`: the player for any episodes of a test, beside another run's or with a change."""

from pathlib import Path

from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.unread import first_typed
from experiments.console import say
from experiments.experiment import set_threads
from experiments.replay.stored_test import StoredTest
from experiments.report.failures import ending_of, title_of
from hrl.errors import InputError


def main(config: Config, out: Path) -> None:
    """Write `replay.html` into `out`."""
    if config.run is None:
        raise InputError("say whose test to replay: run=DIR")
    if not isinstance(config.against, str | None):
        raise InputError(f"against must be the folder of one run, got {config.against!r}")
    set_threads(config.threads)
    typed = [key for key in ("path", "map") if first_typed(config, [f"data.{key}"])]
    test = StoredTest(Path(config.run), config.trust, {k: getattr(config.data, k) for k in typed})
    page, changes = out / "replay.html", to_plain(config.what_if)
    for first, *others in test.write_page(page, config.episodes, against=config.against, **changes):
        say(" | ".join([title_of(first), *map(ending_of, others)]))
