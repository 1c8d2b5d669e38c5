"""MALNet for user-annotated data, and the default for --train. docs/your-data.md explains it.

python main.py --train=export.jsonl
"""

from ml_collections import ConfigDict

from relax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.adapt = True
    config.data.cross_validate_below = 500
    config.head.use_types = True
    config.head.tagger_width = 192
    config.loss.wrong = "all"
    return config
