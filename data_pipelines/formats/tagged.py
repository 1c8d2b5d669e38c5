"""Sentences with `<e1>` and `<e2>` tags: SemEval's and KBP-37's files, or one sentence per line.

7<tab>"The <e1>fire</e1> came from a faulty <e2>heater</e2>."
Cause-Effect(e2,e1)
Comment: the id, the quotes, the label and the comment are all optional.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from data_pipelines.errors import RowError, UserError
from data_pipelines.io.lines import Line, format_excerpt
from data_pipelines.io.tables import MAX_HEADER_ROW
from data_pipelines.schema.records import Record, Span

TAG = re.compile(r"<\s?(/?)\s?e([12])\s?>", re.IGNORECASE)
TAG_ADVICE = "Mark the entities as <e1>this</e1> and <e2>that</e2>."
_HEADER_ADVICE = (
    f"A table needs a column called sentence or text, in its first {MAX_HEADER_ROW} lines."
)
_COMMENT = re.compile(r"comment\s*:", re.IGNORECASE)
_ID = re.compile(r'(?:([^\s<"]+) *\t\s*|(\d+)\s+(?=".*"$)|(\d+)[,;] ?(?=".*"$))')
_MAX_LABEL_WORDS = 6


def parse_tagged(sentence: str, record_id: str, origin: str) -> Record:
    """Returns an unlabelled record with the text of `sentence`, and its tags as spans.

    Raises:
        UserError: a tag is missing, repeated or out of order.
    """
    text, *parts = TAG.split(sentence)
    offsets = {}
    for slash, number, following_text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        tag = f"<{slash}e{number}>"
        if tag in offsets:
            raise UserError(f"{origin}: {tag} occurs twice. Mark one entity pair per sentence.")
        if slash and f"<e{number}>" not in offsets:
            raise UserError(f"{origin}: {tag} has no <e{number}> before it.")
        offsets[tag] = len(text)
        text += following_text

    spans = []
    for name in ("e1", "e2"):
        if f"<{name}>" not in offsets:
            raise UserError(
                f"{origin}: no <{name}> tag in {format_excerpt(sentence)}. {TAG_ADVICE}"
            )
        if f"</{name}>" not in offsets:
            raise UserError(f"{origin}: <{name}> is not closed. Add </{name}> after the entity.")
        start, end = offsets[f"<{name}>"], offsets[f"</{name}>"]
        entity_text = text[start:end]
        start += len(entity_text) - len(entity_text.lstrip())
        spans.append(Span(start, start + len(entity_text.strip())))
    return Record(record_id, text, spans[0], spans[1], origin=origin)


def read_tagged(lines: Iterable[Line]) -> Iterator[Record | RowError]:
    """Yields a record or an error for each sentence. The default id is its number, from 1."""
    first_record = None
    for number, (line, label_line) in enumerate(_pair_with_labels(lines), start=1):
        record_id = None
        try:
            line.validate()
            if label_line:
                label_line.validate()
            record_id, sentence = _split_id(line.text, line.origin)
            record = parse_tagged(sentence, record_id or str(number), line.origin)
            record = replace(record, label=label_line.text) if label_line else record
        except UserError as error:
            message = str(error)
            if number == 1 and not TAG.search(line.text) and re.search("[,;\t]", line.text):
                message += f" {_HEADER_ADVICE}"
            yield RowError(record_id or str(number), message)
            continue
        first_record = first_record or record
        # Without ids, only consistency distinguishes a label from a short untagged sentence.
        if record_id is not None or (record.label is None) == (first_record.label is None):
            yield record
            continue
        labelled, unlabelled = (record, first_record) if label_line else (first_record, record)
        if label_line:
            yield replace(record, label=None)
        yield RowError(
            str(number),
            f"{labelled.origin}: the next line, {format_excerpt(labelled.label)}, has no tags. It "
            f"would be a label, but the sentence at {unlabelled.origin} has none.",
        )


def _pair_with_labels(lines: Iterable[Line]) -> Iterator[tuple[Line, Line | None]]:
    """Yields the line of each sentence with the line of its label, and drops comments."""
    sentence, label = None, None
    for line in lines:
        if sentence and _COMMENT.match(line.text) and (label or not TAG.search(line.text)):
            continue
        accepts_label = (
            sentence and not label and (TAG.search(sentence.text) or _ID.match(sentence.text))
        )
        if accepts_label and _is_label(line.text):
            label = line
            continue
        if sentence:
            yield sentence, label
        sentence, label = line, None
    if sentence:
        yield sentence, label


def _is_label(text: str) -> bool:
    """Returns whether `text` is a label, and not a sentence with or without tags."""
    word_count = len(text.split())
    ends_sentence = (word_count > 1 and text[-1] in ".!?") or text[-1] in '"。'
    return not (word_count > _MAX_LABEL_WORDS or ends_sentence or "\t" in text or TAG.search(text))


def _split_id(text: str, origin: str) -> tuple[str | None, str]:
    """Returns the optional id of a line, and its sentence without enclosing quotes."""
    match = _ID.match(text)
    sentence = text[match.end() :] if match else text
    _, tab, trailing_text = TAG.split(sentence)[-1].partition("\t")
    if tab and TAG.search(sentence):
        raise UserError(
            f"{origin}: a tab and {format_excerpt(trailing_text)} follow the sentence. "
            "A label goes on the line below its sentence, or in a table with the header "
            "sentence, tab, relation."
        )
    is_quoted = len(sentence) > 1 and sentence[0] == sentence[-1] == '"'
    if is_quoted and (match or sentence.count('"') == 2):
        sentence = sentence[1:-1]
    record_id = (match[1] or match[2] or match[3]) if match else None
    return record_id, sentence
