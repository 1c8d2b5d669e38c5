"""relax classifies the relation between two entities in a sentence."""

from data_pipelines.errors import UserError
from relax.api import load, train
from relax.extraction.triples import Triple
from relax.inference.prediction import Prediction
from relax.version import __version__

__all__ = ["Prediction", "Triple", "UserError", "__version__", "load", "train"]
