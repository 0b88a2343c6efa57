"""Options that are found in demonstrations. Only `fit_latent` needs torch."""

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
]

if TYPE_CHECKING:
    from planners.learned.latent_fitting import fit_latent
else:
    __getattr__ = lazy_exports(__name__, {"fit_latent": "latent_fitting"})
