"""Computes spaCy's 64-bit key of a word. spaCy's vector files contain keys instead of words."""

from functools import lru_cache

_MULTIPLIER, _MASK = 0xC6A4A7935BD1E995, 2**64 - 1
# spaCy's symbol names have fixed ids instead of hashes, and some of them are also words. Each entry
# lists consecutive symbols from a first id, with `-` for an id to skip.
_SYMBOL_RANGES = {
    64: "ID ORTH LOWER NORM SHAPE PREFIX SUFFIX LENGTH CLUSTER LEMMA POS TAG DEP - - HEAD - - PROB "
    "LANG ADJ ADP ADV AUX CONJ - DET INTJ NOUN NUM PART PRON - - - SYM VERB X EOL SPACE",
    380: "PERSON - FACILITY ORG GPE LOC PRODUCT EVENT - LANGUAGE LAW DATE TIME PERCENT MONEY "
    "QUANTITY ORDINAL CARDINAL - - - agent - - attr aux - cc - - conj cop - - dep det dobj expl "
    "- - - intj - mark meta neg - nn - - - num number - obj obl parataxis - - - poss possessive "
    "- prep prt punct - - - root - acl - MORPH - IDX _",
}
_SYMBOL_IDS = {
    name: symbol_id
    for first_id, names in _SYMBOL_RANGES.items()
    for symbol_id, name in enumerate(names.split(), first_id)
    if name != "-"
}


@lru_cache(maxsize=2**16)
def hash_word(word: str) -> int:
    """Returns the key that spaCy's `StringStore` assigns to `word`."""
    return _SYMBOL_IDS.get(word) or _compute_murmur64a(word.encode())


def _compute_murmur64a(data: bytes) -> int:
    """Returns Appleby's MurmurHash64A with seed 1. No Python library exports this variant."""
    state = 1 ^ len(data) * _MULTIPLIER & _MASK
    tail_offset = len(data) // 8 * 8
    for offset in range(0, tail_offset, 8):
        block = int.from_bytes(data[offset : offset + 8], "little") * _MULTIPLIER & _MASK
        state = (state ^ (block ^ block >> 47) * _MULTIPLIER) * _MULTIPLIER & _MASK
    if tail := data[tail_offset:]:
        state = (state ^ int.from_bytes(tail, "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> 47) * _MULTIPLIER & _MASK
    return state ^ state >> 47
