"""Resolves noun-verb ambiguity, such as "causes" or "flooding", from the neighboring words.

The lexicon has one Penn Treebank tag for each word, whatever its context.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from data_pipelines.text.lexicon import load_lexicon

# Verbs that state a relation and are also nouns. Of two candidates in a clause, the verb is the one
# that comes first here, so "price increases cause inflation" has the verb "cause".
_RELATION_VERBS = (
    *("cause", "trigger", "increase", "decrease", "harm", "damage", "spark", "prompt", "produce"),
    *("influence", "impact", "block", "lower", "boost", "cure", "release", "spread", "yield"),
    *("result", "lead", "fuel", "drive", "limit", "support", "form", "use"),
)
_AUXILIARIES = frozenset({"do", "does", "did"})
_SINGULAR_PRONOUNS = frozenset({"it", "he", "she", "this", "that", "which", "who", "what"})
_PLURAL_PRONOUNS = frozenset({"they", "we", "these", "those", "that", "which", "who"})
_CLAUSE_OPENERS = frozenset(
    {"that", "which", "who", "because", "when", "while", "if", "whether", "although", "but"}
    | {"how", "why", "where", ";", ":"}
)
_FINITE_VERB_TAGS = frozenset({"VB", "VBP", "VBZ", "VBD", "VBN"})
_PLURAL_TAGS = frozenset({"NNS", "NNPS"})
_OBJECT_START_TAGS = frozenset({"DT", "PRP$", "JJ", "NN", "NNS", "NNP", "NNPS"})
# These also follow a noun, as in "heart attacks more often", so they are weaker evidence.
_WEAK_OBJECT_START_TAGS = frozenset({"JJR", "JJS", "RBR", "RBS", "CD", "PRP", "VBG", "VBN", '"'})
_PREPOSITION_TAGS = frozenset({"IN", "TO"})
_NOUN_MODIFIER_TAGS = frozenset({"DT", "PRP$", "JJ", "JJR", "JJS", "POS"})
_PHRASE_END_TAGS = frozenset({"", ".", ",", ":", ")", "CC", "IN", "MD", "VBZ", "VBD"})


def retag_verbs(words: Sequence[str], tags: Sequence[str]) -> list[str]:
    """Returns `tags` with VB for each noun that is a verb, and NN for each nominal gerund."""
    sentence = _Sentence([word.lower() for word in words], list(tags))
    for clause in sentence.split_clauses():
        sentence.tag_verbs(clause)
    sentence.tag_gerunds()
    return sentence.tags


class _Sentence:
    """Lower-case words with their tags, which the `tag_` methods update."""

    def __init__(self, words: list[str], tags: list[str]) -> None:
        self.words, self.tags = words, tags

    def split_clauses(self) -> Iterator[range]:
        """Yields the word indices of each clause."""
        start = 0
        for index, word in enumerate(self.words):
            if word in _CLAUSE_OPENERS:
                yield range(start, index)
                start = index
        yield range(start, len(self.words))

    def tag_verbs(self, clause: range) -> None:
        """Tags the nouns in `clause` that are verbs, the most probable candidate first."""
        has_verb = any(
            self.tags[index] in _FINITE_VERB_TAGS and self.words[index] not in _AUXILIARIES
            for index in clause
        )
        candidates = [
            (rank, index)
            for index in clause
            if index and self.tags[index] in ("NN", "NNS")
            if (rank := _rank_verb(self.words[index])) is not None
        ]
        for rank, index in sorted(candidates):
            if self._is_verb(index, rank < len(_RELATION_VERBS), has_verb):
                self.tags[index] = "VB"
                has_verb = True

    def tag_gerunds(self) -> None:
        """Tags each -ing form that is a subject or an object by itself as a noun."""
        for index, tag in enumerate(self.tags):
            if tag == "VBG" and self._is_nominal_gerund(index):
                self.tags[index] = "NN"

    def _get_tag(self, index: int) -> str:
        return self.tags[index] if 0 <= index < len(self.tags) else ""

    def _skip_adverbs(self, index: int, step: int) -> int:
        """Returns the nearest index in the direction of `step` that is not an adverb's."""
        index += step
        while self._get_tag(index) == "RB":
            index += step
        return index

    def _is_verb(self, index: int, is_relation_verb: bool, has_verb: bool) -> bool:
        """Returns whether the noun at `index` is a verb. `has_verb` describes its clause."""
        if (previous := self._skip_adverbs(index, -1)) < 0:
            return False
        previous_word, previous_tag = self.words[previous], self.tags[previous]
        is_inflected = self.tags[index] == "NNS"
        next_tag = self._get_tag(self._skip_adverbs(index, 1))
        has_object = next_tag in _OBJECT_START_TAGS
        if is_relation_verb or not has_verb:
            has_object |= next_tag in _WEAK_OBJECT_START_TAGS

        if previous_tag == "MD" or (previous_word in _AUXILIARIES and previous < index - 1):
            return not is_inflected
        if previous_tag == "TO":
            return is_relation_verb and has_object and not is_inflected
        if previous_tag in ("CC", ","):
            is_distinct = is_inflected or self.words[index] == "cause" or next_tag == "DT"
            return is_relation_verb and has_object and is_distinct
        if previous_tag.startswith("NN") or previous_tag in ("VBG", "CD", ")"):
            agrees = is_inflected != (previous_tag in _PLURAL_TAGS)
            if not previous_tag.startswith("NN"):
                agrees &= is_relation_verb and not has_verb
        elif previous_word in (_SINGULAR_PRONOUNS if is_inflected else _PLURAL_PRONOUNS):
            agrees = is_relation_verb or not has_verb
        elif previous_tag == "POS":
            agrees = False
        else:
            return False
        if has_object:
            # The subject's head may be further left: "exposure to chemicals causes cancer".
            return agrees or (is_relation_verb and not has_verb)
        # A heading needs no verb, but a sentence with a full stop does.
        needs_verb = not has_verb and self.tags[-1] == "."
        has_complement = next_tag in _PREPOSITION_TAGS and self.words[index + 1] != "of"
        return agrees and needs_verb and has_complement

    def _is_nominal_gerund(self, index: int) -> bool:
        previous_tag, next_tag = self._get_tag(index - 1), self._get_tag(index + 1)
        if previous_tag in ("", "IN") and next_tag in ("VB", "VBZ", "MD"):
            return True
        if not index or next_tag not in _PHRASE_END_TAGS:
            return False
        if previous_tag in ("CC", ","):
            return self._get_tag(index - 2).startswith("NN") and next_tag != "IN"
        if self.words[index - 1] == "\t":  # a table cell
            return True
        if previous_tag.startswith("VB"):
            return not set(_list_stems(self.words[index - 1])).isdisjoint(_RELATION_VERBS)
        return previous_tag in _NOUN_MODIFIER_TAGS | _PREPOSITION_TAGS


def _list_stems(word: str) -> list[str]:
    """Returns `word` and each base form that it may be a regular inflection of."""
    endings = {"s": "", "es": "", "ies": "y", "d": "", "ed": "", "ing": "e"}
    return [word] + [
        word.removesuffix(ending) + base_ending
        for ending, base_ending in endings.items()
        if word.endswith(ending)
    ]


@lru_cache(maxsize=2**14)
def _rank_verb(word: str) -> int | None:
    """Returns a rank that is lower for a more probable verb, or None if `word` is never a verb."""
    stems = [word] if word.endswith(("d", "ing")) else _list_stems(word)
    for stem in stems:
        if stem in _RELATION_VERBS:
            return _RELATION_VERBS.index(stem)
    lexicon = load_lexicon()
    for stem in stems:
        root = stem.removesuffix("e")
        forms = (stem, f"{root}ed", f"{root}ing", f"{stem}{stem[-1:]}ed", f"{stem[:-1]}ied")
        if any(lexicon.get(form, "").startswith("VB") for form in forms):
            return len(_RELATION_VERBS)
    return None
