"""Reading a policy's encoder and layers from settings that may be in Stable-Baselines3's words."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN

from hrl.errors import InputError
from hrl.networks.encoders import is_custom
from hrl.networks.extractors import ExtractorEncoder

_STOCK_EXTRACTORS = {"auto": CombinedExtractor, "mlp": FlattenExtractor, "cnn": NatureCNN}


def encoder_in(settings: Mapping[str, Any]) -> Any:
    """The setting `encoder`, or a function that wraps a features extractor as an encoder."""
    names = ("encoder", "features_extractor_class", "features_extractor_kwargs", "normalize_images")
    encoder, extractor, arguments, normalize_images = (settings[name] for name in names)
    if is_custom(encoder) or encoder not in _STOCK_EXTRACTORS:
        if extractor is not None or arguments:
            raise InputError("give an encoder or a features extractor, not both")
        return encoder
    if extractor is None:
        if normalize_images and not arguments:
            return encoder
        extractor = _STOCK_EXTRACTORS[encoder]
    if not normalize_images and extractor in (NatureCNN, CombinedExtractor):
        arguments = {"normalized_image": True, **(arguments or {})}
    return partial(
        ExtractorEncoder,
        make=partial(extractor, **arguments or {}),
        normalize_images=normalize_images,
        needs_dict=encoder == "auto",
    )


def layers_in(net_arch: Any, part: str, parts: Sequence[str]) -> Sequence[int]:
    """The layer sizes that Stable-Baselines3's `net_arch` gives one of a policy's `parts`."""
    if isinstance(net_arch, list) and len(net_arch) == 1 and isinstance(net_arch[0], Mapping):
        net_arch = net_arch[0]  # the spelling before Stable-Baselines3 1.8
    if isinstance(net_arch, Mapping) and part and net_arch.keys() <= set(parts):
        net_arch = net_arch.get(part, [])
    if not isinstance(net_arch, list | tuple):
        raise InputError(
            "net_arch must be a list of layer sizes, or a dict of them with the keys pi and vf for "
            f"PPO, or pi and qf for SAC, got {net_arch!r}"
        )
    return net_arch
