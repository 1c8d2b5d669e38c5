"""Converts the arguments and the results of `Model.extract`."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike, fspath
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.reading.texts import read_texts
from relax.extraction.extractor import Extractor
from relax.extraction.triples import Triple
from relax.inference.predictor import Predictor


def extract_triples(
    predictor: Predictor,
    text: Any,
    entities: Any,
    threshold: float | None,
    type_map: Mapping[str, str] | None,
    language: str = "",
) -> list[Triple] | list[list[Triple]]:
    """Returns the triples of one text or document, and for an iterable a list for each item.

    Raises:
        UserError: An argument or a document is invalid.
    """
    is_single = isinstance(text, str | Mapping) or not isinstance(text, Iterable)
    source = fspath(entities) if isinstance(entities, PathLike) else entities
    if not isinstance(source, str | Mapping | None):
        if not isinstance(text, str):
            raise UserError(
                "If entities is a list of spans, text must be a str, and is a "
                f'{type(text).__name__}. Give each document an "entities" field instead.'
            )
        text = {"text": text, "entities": list(entities)}
        source = None
    extractor = Extractor(predictor, source, threshold, type_map, language=language)
    documents = list(extractor.validate_documents(read_texts([text] if is_single else text)))
    triples_by_document: list[list[Triple]] = [[] for _ in documents]
    for passages in extractor.batch_passages(documents):
        for index, triple in extractor(passages):
            triples_by_document[index].append(triple)
    return list(chain.from_iterable(triples_by_document)) if is_single else triples_by_document
