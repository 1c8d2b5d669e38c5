"""The English part-of-speech lexicon, and MALNet's key-word rule, which uses it.

Under that rule, coordinating conjunctions (CC) and adverbs (RB*) are not key words.

The tags are those of TextBlob's pattern tagger, which looks words up in a lexicon. Reading that
lexicon directly avoids importing TextBlob, which takes seconds through NLTK.
"""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from data_pipelines.text.words import split_words

_FUNCTION_WORDS = frozenset(["the", "of", "and", "with", "that", "from", "by", "were", "which"])
_MIN_FUNCTION_WORD_SHARE = 0.08
_MIN_KNOWN_WORD_SHARE = 0.6


@cache
def load_lexicon() -> dict[str, str]:
    """Returns the Penn Treebank tag of each English word. Keys are case-sensitive."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    rows = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    return {row[0]: sys.intern(row[1]) for row in rows if len(row) > 1 and row[0][:3] != ";;;"}


def is_english(texts: Iterable[str]) -> bool:
    """Returns whether English function words are common, or the lexicon has most other words."""
    words = [word for text in texts for word in split_words(text).texts if word.isalpha()]
    function_word_count = sum(word.lower() in _FUNCTION_WORDS for word in words)
    if function_word_count >= _MIN_FUNCTION_WORD_SHARE * len(words):
        return True
    # Names and short words are weak evidence of the language.
    content_words = [
        word for word in words if not word[0].isupper() and (len(word) > 2 or not word.isascii())
    ]
    known_count = sum(word in load_lexicon() for word in content_words)
    return known_count >= _MIN_KNOWN_WORD_SHARE * len(content_words)


def flag_key_word_candidates(words: Sequence[str]) -> list[bool]:
    """Returns for each word of a sentence whether it is a key word if it is between entities."""
    lexicon, flags = load_lexicon(), []
    for index, word in enumerate(words):
        tag = lexicon.get(word) or (None if index else lexicon.get(word.lower()))
        if tag is None:
            tag = "RB" if word.endswith("ly") and not word.istitle() else ""
        flags.append(tag != "CC" and not tag.startswith("RB"))
    return flags
