"""Counts the spans that are misaligned with words, which indicates a wrong offset convention."""

from typing import NamedTuple

import regex

from data_pipelines.reading.conventions import Spans
from data_pipelines.text.words import splits_word

# In these languages a correct entity may start or end between two letters.
_UNSPACED_LETTER = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_UNSPACED_SCRIPT = rf"(?<={_UNSPACED_LETTER})|{_UNSPACED_LETTER}"
_KOREAN_PARTICLE = (  # also the copula, the plural and honorifics
    "[은는이가을를의에와과도만로으께랑라나며였인입일다들씨님측뿐]"
    "|부터|까지|한테|보다|처럼|조차|마저|밖에|하고|예요|같이"
)
_HEBREW_PROCLITICS = (
    r"[\N{HEBREW LETTER VAV}\N{HEBREW LETTER BET}\N{HEBREW LETTER LAMED}\N{HEBREW LETTER MEM}"
    r"\N{HEBREW LETTER HE}\N{HEBREW LETTER SHIN}\N{HEBREW LETTER KAF}]{1,3}"
)
_ARABIC_PROCLITICS = (
    r"[\N{ARABIC LETTER WAW}\N{ARABIC LETTER FEH}\N{ARABIC LETTER BEH}\N{ARABIC LETTER LAM}"
    r"\N{ARABIC LETTER KAF}]{1,3}"
)
_VALID_START = regex.compile(
    rf"{_UNSPACED_SCRIPT}|(?<=\b(?:{_HEBREW_PROCLITICS}|{_ARABIC_PROCLITICS}))"
)
_VALID_END = regex.compile(f"{_UNSPACED_SCRIPT}|{_KOREAN_PARTICLE}")


class Misalignment(NamedTuple):
    """Span counts. Tuple order ranks conventions, with the best one first.

    Attributes:
        unexplained_count: The misaligned spans that neither the script nor an affix explains.
        total_count: The spans that split a word or start with whitespace.
    """

    unexplained_count: int
    total_count: int


def count_misaligned(text: str, spans: Spans) -> Misalignment:
    """Returns how many `spans` of `text` are misaligned with its words."""
    unexplained_count = total_count = 0
    for start, end in spans:
        starts_with_space = text[start:end][:1].isspace()
        if starts_with_space or splits_word(text, start, end):
            total_count += 1
            unexplained_count += (
                starts_with_space
                or (splits_word(text, start, start) and not _VALID_START.match(text, start))
                or (splits_word(text, end, end) and not _VALID_END.match(text, end))
            )
    return Misalignment(unexplained_count, total_count)
