"""Builds explanations from a backend's attributions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_pipelines.features.embedded import EmbeddedBlock
from data_pipelines.features.examples import Example, restore_input_order
from data_pipelines.text.words import split_words
from relax.inference.backend import SCORE_CHANNELS, Backend
from relax.inference.explanation import Explanation, Word

_DECIMALS = 5


def explain_block(
    backend: Backend, block: EmbeddedBlock, use_record_labels: bool = False
) -> list[Explanation]:
    """Returns an explanation of the predicted label, or of `record.label`, in input order."""
    examples = [
        (part if use_record_labels else replace(part, labels=np.full(1, -1, np.int32)), vectors)
        for example, vectors in block.split_by_example()
        for part in example.split_pairs(1)
    ]
    attributions = backend.compute_attributions(examples)
    explanations = (
        Explanation(tuple(_build_words(example, outputs)), _compute_channel_shares(outputs))
        for (example, _), outputs in zip(examples, attributions, strict=True)
    )
    return restore_input_order(explanations, block.examples)


def _compute_channel_shares(outputs: Mapping[str, NDArray[Any]]) -> dict[str, float]:
    margins = {name: float(outputs[key]) for key, name in SCORE_CHANNELS.items() if key in outputs}
    total = sum(map(abs, margins.values())) or 1
    return {name: round(margin / total, _DECIMALS) for name, margin in margins.items()}


def _build_words(example: Example, outputs: Mapping[str, NDArray[Any]]) -> Iterator[Word]:
    weights, is_key_word = outputs.get("filter_weights"), outputs.get("key_words")
    for index, text in enumerate(split_words(example.text).texts, -example.tokens.first_word_index):
        if not 0 <= index < len(example.may_be_key):  # trimmed by `embedder.context_words`
            yield Word(text, False, 0.0)
            continue
        yield Word(
            text,
            any(start <= index < end for start, end in example.entities.tolist()),
            round(float(outputs["attribution"][index]), _DECIMALS),
            None if weights is None else round(float(weights[index]), _DECIMALS),
            None if is_key_word is None else bool(is_key_word[index]),
        )
