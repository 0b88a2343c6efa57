"""Options that are found in demonstrations. Only finding and training latent ones needs torch."""

from typing import TYPE_CHECKING

from hrl.runtime.lazy import lazy_exports
from planners.learned.driving import ManoeuvrePlanner, ShieldedOptions, fit_manoeuvres
from planners.learned.files import load_options, save_options
from planners.learned.latent import LatentOptions
from planners.learned.segments import Segments, boundary_f1, segment
from planners.learned.vocabulary import Vocabulary, fit_vocabulary

__all__ = [
    "LatentOptions",
    "ManoeuvrePlanner",
    "OptionCritic",
    "Segments",
    "ShieldedOptions",
    "Vocabulary",
    "boundary_f1",
    "fit_latent",
    "fit_manoeuvres",
    "fit_vocabulary",
    "load_options",
    "save_options",
    "segment",
    "untrained_latent",
]

if TYPE_CHECKING:
    from planners.learned.latent_fitting import fit_latent, untrained_latent
    from planners.learned.option_critic import OptionCritic
else:
    _FITTING = dict.fromkeys(("fit_latent", "untrained_latent"), "latent_fitting")
    __getattr__ = lazy_exports(__name__, _FITTING | {"OptionCritic": "option_critic"})
