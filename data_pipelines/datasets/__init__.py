"""TFDS builders: SemEval, KBP-37 and the demo set."""

from data_pipelines.datasets.builder import RelationBuilder
from data_pipelines.datasets.demo import Demo
from data_pipelines.datasets.kbp37 import Kbp37
from data_pipelines.datasets.semeval import Semeval

BUILDERS: dict[str, type[RelationBuilder]] = {"semeval": Semeval, "kbp37": Kbp37, "demo": Demo}
