"""Detects text in a language that the model or the noun finder was not made for."""

from collections.abc import Iterator
from itertools import groupby

from data_pipelines.text.language import ENGLISH, detect_other_language, is_probably_english
from relax.extraction.passages import Passage
from relax.extraction.triples import SkippedSpan


def exclude_non_english(passage: Passage, language: str) -> Passage:
    """Returns `passage` with `excluded_languages` set for the sentences that are not English.

    A short sentence is too little evidence, so it takes the language of its document.

    Args:
        passage: The sentences that the English noun finder would read.
        language: The language that the user gave, or an empty string to detect it.
    """
    if language == ENGLISH:
        return passage
    document_language = language or detect_other_language(passage.document.text, ENGLISH)
    excluded = {}
    for index, text in enumerate(passage.texts):
        if document_language and not language and is_probably_english(text):
            continue
        if text_language := document_language or detect_other_language(text, ENGLISH):
            excluded[index] = text_language
    return passage._replace(excluded_languages=excluded)


def list_excluded_spans(passage: Passage) -> Iterator[SkippedSpan]:
    """Yields one span for each run of sentences that `exclude_non_english` excluded."""
    indices = range(passage.core_sentence_count)
    for language, group in groupby(indices, passage.excluded_languages.get):
        if language:
            bounds = [passage.sentences[index] for index in group]
            reason = (
                f"This text was skipped: its language is {language}, and the noun finder reads "
                "English only. Use another --entities, or --language=en if the text is English."
            )
            yield SkippedSpan(bounds[0][0], bounds[-1][1], reason)


def describe_language_mismatch(text: str, language: str, model_language: str) -> str:
    """Returns a warning if `text` is not in `model_language`, and otherwise an empty string.

    `language` is the language that the user gave, or an empty string to detect it.
    """
    language = language or detect_other_language(text, model_language)
    if language in ("", model_language):
        return ""
    return (
        f"The language of this text is {language}, and the model was trained on {model_language}, "
        "so triples may be wrong or missing."
    )
