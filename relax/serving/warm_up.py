"""Compiles the shapes of ordinary requests, so that none of them waits for the compiler."""

import logging
from typing import NoReturn

from data_pipelines.batching.packing import SHORT_ROW_LENGTHS
from data_pipelines.errors import UserError
from data_pipelines.features.examples import build_text_examples
from data_pipelines.reading.texts import read_texts
from relax.extraction.entity_finders import EntityFinder
from relax.serving.service import Service

log = logging.getLogger(__name__)

_MAX_SENTENCE_LENGTH = 128  # words or tokens
# An encoder packs these blocks into every shape that it has for such sentences.
_TEXT_BLOCKS = [*(["a " * (length - 6)] for length in SHORT_ROW_LENGTHS), ["a " * 100] * 15]


def _build_failing_finder(cause: str) -> EntityFinder:
    """Returns a finder that raises `UserError`, so that no request retries a failed download."""

    def raise_error(_: object) -> NoReturn:
        raise UserError(
            f'This server cannot find entities. Give each document its "entities". {cause}'
        )

    return EntityFinder(raise_error, ())


def warm_up(service: Service) -> None:
    """Loads and compiles what ordinary requests need. Replaces a finder that fails to load."""
    backend, extractor = service.predictor.backend, service.extractor
    max_tokens = backend.tokenizer.max_tokens
    # Loads the language classifier and the sentence segmenter.
    list(extractor.batch_passages(read_texts(["Das Haus brennt schon seit gestern."])))
    try:
        finder = extractor.finder
    except UserError as error:
        log.warning('/extract will require documents with "entities". %s', error)
        extractor.finder = _build_failing_finder(str(error))
        finder = None
    for texts in _TEXT_BLOCKS:
        examples = build_text_examples(texts, backend.tokenizer)
        if examples := [example for example in examples if example.length <= max_tokens]:
            backend.embed(examples)
        if finder:
            finder.find_spans(texts)
    backend.warm_up(min(_MAX_SENTENCE_LENGTH, max_tokens))
