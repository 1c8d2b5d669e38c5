"""Detects the language of a text."""

import re
from functools import cache
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.text.lexicon import is_english, load_lexicon

ENGLISH = "en"
_SAMPLE_CHARACTERS = 1000
_MIN_OVERRIDE_PROBABILITY = 0.9
# The classifier spreads its probability over related languages, so evidence against a language is
# that language's own probability. English jargon stays above this limit.
_MAX_REJECTED_PROBABILITY = 1e-3
# The classifier's labels for species names and drug names, and for text that is not language.
_JARGON_LANGUAGES = ("la", "zxx")
_MIN_FUNCTION_WORD_SHARE = 0.05
_FUNCTION_WORDS = frozenset({"the", "and", "with", "that", "from", "were", "which", "this"})
_WORD = re.compile(r"[^\W\d_]+")
_LANGUAGE_TAG = re.compile(r"(?:([a-z]{2,3})(?:[-_][a-z0-9]+)*)?")
_ENGLISH_WORD = re.compile(r" (?:the|and|with|that|from|were|which) ")


def normalize_language(code: str) -> str:
    """Returns the ISO 639 part of a tag such as `pt-BR`. An empty `code` stays empty.

    Raises:
        UserError: `code` is not a language tag.
    """
    if match := _LANGUAGE_TAG.fullmatch(code.strip().lower()):
        return match[1] or ""
    raise UserError(f"--language must be an ISO 639 code, such as en or ru, and is {code!r}.")


def resolve_language(text: str, override: str = "", default: str = ENGLISH) -> str:
    """Returns `override` if it is set, and otherwise the language of the start of `text`.

    `default` is the language of the file or the model. It applies to a text that is not English
    and too short to classify with confidence.

    Raises:
        UserError: `override` is not a language tag.
    """
    if override:
        return normalize_language(override)
    sample = text[:_SAMPLE_CHARACTERS]
    # The classifier takes most of a second to load, so English text never reaches it.
    has_english_words = len(_ENGLISH_WORD.findall(sample)) > 1 + len(sample) // 200
    if has_english_words or is_english([sample.lower() if sample.isupper() else sample]):
        return ENGLISH
    language, probability = _load_classifier().classify(sample)
    is_decisive = probability >= _MIN_OVERRIDE_PROBABILITY or default in ("", ENGLISH)
    return language if is_decisive else default


def is_probably_english(text: str) -> bool:
    """Returns whether `text` has English function words, or English is its most probable class."""
    return _has_function_words(text) or _load_classifier().classify(text)[0] == ENGLISH


def detect_other_language(text: str, expected: str) -> str:
    """Returns the language of the start of `text` if it is confidently not `expected`, else ""."""
    sample = text[:_SAMPLE_CHARACTERS]
    if expected == ENGLISH and (_has_function_words(sample) or _has_only_lexicon_words(sample)):
        return ""
    ranking = _load_classifier().rank(sample.lower() if sample.isupper() else sample)
    language = ranking[0][0]
    is_rejected = dict(ranking).get(expected, 1) < _MAX_REJECTED_PROBABILITY
    return language if is_rejected and language not in _JARGON_LANGUAGES else ""


def _has_function_words(text: str) -> bool:
    words = _WORD.findall(text.lower())
    return sum(word in _FUNCTION_WORDS for word in words) >= _MIN_FUNCTION_WORD_SHARE * len(words)


def _has_only_lexicon_words(text: str) -> bool:
    lexicon = load_lexicon()
    return all(word in lexicon or word.lower() in lexicon for word in _WORD.findall(text))


@cache
def _load_classifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
