"""Adapts the schedule, the encoder and the loss to the training data, if `adapt` is set."""

import logging
import math
from bisect import bisect
from collections.abc import Collection
from dataclasses import asdict
from itertools import groupby, islice
from typing import Any

from data_pipelines.text.lexicon import is_english
from relax.settings import Settings, apply_overrides, flatten_keys
from relax.training.corpus import Corpus

log = logging.getLogger(__name__)

MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"
_NEGATIVES_PER_RELATION = 3


def adapt_settings(settings: Settings, corpus: Corpus, fixed_keys: Collection[str]) -> Settings:
    """Returns `settings` adapted to `corpus`. Non-default values and `fixed_keys` are unchanged."""
    if not settings.adapt:
        return settings
    current, defaults = flatten_keys(asdict(settings)), flatten_keys(asdict(Settings()))
    free_keys = {key for key in current if current[key] == defaults[key] and key not in fixed_keys}
    statistics = corpus.statistics
    sentence_count = statistics.sentence_count
    epoch_count = min(max(round(400 / sentence_count**0.42), 2), 20)
    negative_count = statistics.count_unrelated(corpus.label_set.rule)
    imbalance = negative_count / _NEGATIVES_PER_RELATION / statistics.relation_count
    proposed: dict[str, Any] = {
        "epochs": epoch_count,
        "patience": max(epoch_count // 4, 3),
        "batch_size": (8, 16, 20, 32, 128)[bisect((400, 2000, 30_000, 200_000), sentence_count)],
        "batch_shapes": (2, 3, 5, 7)[bisect((400, 3000, 12_000), sentence_count)],
        "loss.null_weight": round(1 / math.sqrt(max(imbalance, 1)), 2),
    }
    if "embedder.name" in free_keys and not settings.embedder.tuned_layers:
        proposed["embedder.standardize"] = True
    texts = (text for text, _ in groupby(record.text for record in corpus.splits["train"]()))
    if not is_english(islice(texts, 0, None, max(1, sentence_count // 300))):
        proposed |= {"embedder.name": MULTILINGUAL_ENCODER, "head.key_word_rule": False}
        effects = []
        if "embedder.name" in free_keys:
            effects.append(f"the encoder is the multilingual {MULTILINGUAL_ENCODER}")
        if "head.key_word_rule" in free_keys:
            effects.append("the English key-word rule is off")
        log.info("The text is not English%s.", ", so " + " and ".join(effects) if effects else "")
    overrides = {
        key: value for key, value in proposed.items() if key in free_keys and value != current[key]
    }
    if overrides:
        listing = ", ".join(f"{key}={value}" for key, value in overrides.items())
        log.info("Chosen for %s training sentences: %s", f"{sentence_count:,}", listing)
    return apply_overrides(settings, overrides)
