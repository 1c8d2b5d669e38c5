"""MALNet over a frozen roberta-base, on SemEval-2010 Task 8. docs/results.md has the score.

python main.py --config=configs/semeval.py
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.dataset = "semeval"
    return config
