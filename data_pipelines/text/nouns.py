"""Finds the nouns of a sentence, for models such as SemEval's, which relate common nouns."""

import unicodedata
from itertools import groupby

import regex

from data_pipelines.text.lexicon import load_lexicon
from data_pipelines.text.verbs import retag_verbs

# After one of these tags, a word that the lexicon has as a plain verb is a noun: "the burst".
_NOUN_MODIFIER_TAGS = ("DT", "PRP$", "JJ", "POS")
_AUXILIARIES = ("is", "are", "be", "has", "have", "do", "does")
_PRONOUNS = {a + b for a in ("some", "any", "every", "no") for b in ("body", "one", "thing")}

# The lexicon has these as nouns or lacks them, but they name no entity.
_NON_NOUN_ABBREVIATIONS = regex.findall(
    r"\S+", "i.e e.g a.k.a a.m p.m etc vs cf viz al approx ca p pp no nos fig figs eq vol resp incl"
)
_NAME_ABBREVIATIONS = regex.findall(
    r"\S+", "Mr Mrs Ms Dr Prof Rev Sen Rep Gov Gen Col Lt Sgt Capt St Mt Ft Jr Sr Inc Corp Co Ltd"
)
# A possessive name before one of these is part of the term: "Alzheimer's disease".
_EPONYM_HEADS = regex.findall(
    r"\S+",
    "disease diseases syndrome disorder palsy lymphoma sarcoma tumor tumour chorea dementia ataxia "
    "anemia anaemia aphasia thyroiditis encephalopathy esophagus oesophagus contracture cyst ulcer "
    "phenomenon reflex law theorem lemma principle paradox constant equation equations comet",
)
# A number or a letter after one of these is part of the term: "type 2 diabetes", "vitamin A".
_NUMBERED_NOUNS = regex.findall(
    r"\S+",
    "type subtype stage grade phase class category group level tier factor complex chromosome "
    "trisomy interleukin omega vitamin hepatitis influenza",
)
_DESIGNATOR = regex.compile(r"\d{1,2}[A-Za-z]?|[IVX]{1,4}[a-c]?|[A-Z]")
# The noun before one of these is a separate entity: "drug-induced coma".
_RELATING_PARTICIPLES = regex.findall(
    r"\S+",
    "induced inducing caused causing related associated triggered mediated generated generating "
    "produced producing containing filled derived borne",
)
# Unlike `split_words`, this keeps a compound or an abbreviation in one token.
_TOKEN = regex.compile(
    r"""
    \p{Lu}\.(?=\s+\w)
    | (?P<other>
        (?:https?://|www\.)\S+
      | (?i:\L<non_nouns>)\.(?!\w|$) | (?:etc|al|i\.e|e\.g|[ap]\.m)\b\.?
      | [-\u2010\u2011](?&wrap)?\L<participles>\b
      | (?<=\S[ ]*)\t
    )
    | \L<names>\.(?!\w) | (?:\p{L}\.){2,}+(?!\w)
    | \w+(?:
        (?:
            [-\u00ad\u2010\u2011](?&wrap)(?!(?:\L<participles>|and|or)\b)
          | [-\u2010\u2011](?!\L<participles>\b) | \p{Cf} | [.@](?=[\p{Ll}\d])
          | ['\u2019](?!(?i:s|d|m|re|ve|ll)\b)
        )\w+
    )*
    | ['\u2019](?i:s|d|m|re|ve|ll)\b
    | \S
    (?(DEFINE)(?P<wrap>[ ]*[\r\n\u2028]+[ \t]*))
    """,
    regex.VERBOSE,
    non_nouns=_NON_NOUN_ABBREVIATIONS,
    names=_NAME_ABBREVIATIONS,
    participles=_RELATING_PARTICIPLES,
)
_LINE_END_HYPHEN = regex.compile(r"[-\u00ad\u2010\u2011]\s+")
_FORMAT_CHARACTER = regex.compile(r"\p{Cf}")
_SPELLINGS = str.maketrans("\u2010\u2011\u2019", "--'")
_LETTER = regex.compile(r"\p{L}")
# A number, perhaps with a unit or an ordinal's ending: 1990s, 3rd, 10mg, 5-year.
_QUANTITY = regex.compile(r"\d[\d.-]*(\p{Ll}[\p{Ll}-]*)?")
_ADJECTIVE_SUFFIX = regex.compile(r"-(\p{Ll}+ed|like|free|dependent|specific)$")
_PLURAL_SUFFIX = regex.compile(r"[^sui]s$")
_INITIAL = regex.compile(r"\p{Lu}\.")


def find_noun_phrases(text: str) -> list[tuple[int, int]]:
    """Returns the offsets of each run of nouns, without articles and adjectives, as in SemEval."""
    tokens = list(_TOKEN.finditer(text))
    words = _restore_case([_normalize_word(token[0]) for token in tokens])
    tags = [
        "SYM" if token["other"] else _look_up_tag(word)
        for token, word in zip(tokens, words, strict=True)
    ]
    tags = retag_verbs(words, _retag_terms(words, tags))
    for index, word in enumerate(words[:-1]):
        if tags[index + 1].startswith("NN") and _is_unknown_compound(word):
            tags[index] = "JJ"
    groups = groupby(range(len(tags)), lambda index: tags[index].startswith("NN"))
    runs = (list(indices) for is_noun, indices in groups if is_noun)
    return [(tokens[run[0]].start(), tokens[run[-1]].end()) for run in runs]


def _retag_terms(words: list[str], tags: list[str]) -> list[str]:
    """Returns `tags` with a noun tag for each other word that is part of a term."""
    result: list[str] = []
    previous_word, previous_tag = "", ""
    for word, tag, next_word in zip(words, tags, [*words[1:], ""], strict=False):
        if tag in ("VB", "VBP", "VBZ") and previous_tag in _NOUN_MODIFIER_TAGS:
            tag = tag if word in _AUXILIARIES else "NNS" if tag == "VBZ" else "NN"
        elif tag in ("NN", "NNS", "FW") and _INITIAL.fullmatch(previous_word):
            tag = "NNP"  # a species after the initial of its genus: "E. coli"
        elif word in ("'s", "'") and previous_word[:1].isupper():
            if previous_tag.startswith("NN") and next_word.lower() in _EPONYM_HEADS:
                tag = "NNP"
        elif previous_word.lower() in _NUMBERED_NOUNS and _DESIGNATOR.fullmatch(word):
            result[-1] = tag = "NNP"
        result.append(tag)
        previous_word, previous_tag = word, tag
    return result


def _normalize_word(word: str) -> str:
    """Returns the lexicon's spelling: composed, with no ligature or soft hyphen."""
    if len(parts := _LINE_END_HYPHEN.split(word)) > 1:
        parts = [_normalize_word(part) for part in parts]
        is_compound = "".join(parts).lower() not in load_lexicon() and all(
            part.lower() in load_lexicon() for part in parts
        )
        return ("-" if is_compound else "").join(parts)
    if word.isascii():
        return word
    return unicodedata.normalize("NFKC", _FORMAT_CHARACTER.sub("", word).translate(_SPELLINGS))


def _restore_case(words: list[str]) -> list[str]:
    """Returns `words` with titles and runs of capitals in lower case, so they are not names."""
    long_words = [word for word in words if len(word) > 3 and word.isalpha()]
    is_title = len(long_words) > 2 and not any(map(str.islower, long_words))
    restored = []
    for is_upper, group in groupby(words, str.isupper):
        run = list(group)
        is_styled = is_title or (is_upper and len(run) > 1)
        restored += [w.lower() if is_styled and w.lower() in load_lexicon() else w for w in run]
    return restored


def _is_unknown_compound(word: str) -> bool:
    """Returns whether `word` is like "air-tight": before a noun, most of these are adjectives."""
    return "-" in word and word[1:].islower() and word[-1].isalpha() and word not in load_lexicon()


def _look_up_tag(word: str) -> str:
    """Returns the lexicon's tag, or for an unknown word the tag that its form suggests."""
    lexicon = load_lexicon()
    if word.lower() in _PRONOUNS:
        return "PRP"
    if word.lower().endswith("n't"):
        return "MD"
    tag = lexicon.get(word) or lexicon.get(word.lower()) or ""
    if not _LETTER.search(word) or _QUANTITY.fullmatch(word):
        return "CD" if word[:1].isdigit() else "SYM" if tag.startswith("NN") else tag
    if tag:
        return tag
    if _ADJECTIVE_SUFFIX.search(word):
        return "JJ"
    if word.endswith(("ly", "ed")):
        return "RB" if word.endswith("ly") else "VBN"
    return "NNS" if _PLURAL_SUFFIX.search(word) else "NN"
