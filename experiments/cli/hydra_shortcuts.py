"""Skipping two thirds of the work that Hydra 1.3 does to compose a command's config."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore


@contextmanager
def hydra_shortcuts(arguments: Sequence[str]) -> Iterator[None]:
    """A context in which Hydra gives the same results for these `arguments` in less time."""
    get_mode, copy = Hydra.get_mode, getattr(ConfigStore, "__deepcopy__", None)
    # Hydra copies every schema before it composes, though it copies again each that it loads.
    ConfigStore.__deepcopy__ = lambda store, _: store  # type: ignore[attr-defined]
    # It composes once just to read `hydra.mode`, which none of our own files sets.
    has_plugins_files = len(create_config_search_path(None).get_path()) > 2
    may_set_it = any("hydra" in word or word.startswith(("-c", "--c")) for word in arguments)
    if not (has_plugins_files or may_set_it):
        Hydra.get_mode = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Hydra.get_mode = get_mode  # type: ignore[method-assign]
        ConfigStore.__deepcopy__ = copy  # type: ignore[attr-defined]
