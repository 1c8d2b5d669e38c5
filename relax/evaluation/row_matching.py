"""Matches the rows of an answers file to those of a key, whose ids may repeat."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence

from data_pipelines.errors import UserError
from data_pipelines.reading.options import normalize_split_name
from data_pipelines.schema.records import Record
from relax.evaluation.alignment import align_predictions


def make_ids_unique(ids: Sequence[str]) -> list[str]:
    """Appends `#2`, `#3` and so on to the repeats of an id, skipping ids that are in `ids`."""
    used_ids, counts = set(ids), Counter[str]()
    unique_ids = []
    for row_id in ids:
        counts[row_id] += 1
        while counts[row_id] > 1 and f"{row_id}#{counts[row_id]}" in used_ids:
            counts[row_id] += 1
        unique_ids.append(row_id if counts[row_id] == 1 else f"{row_id}#{counts[row_id]}")
    return unique_ids


def get_row_id(record: Record) -> str:
    """Returns the id as a line of an answers file has it."""
    return str(record.id).strip()


def get_split(record: Record) -> str | None:
    """Returns `train`, `dev`, `test`, or None if the record names no split."""
    return normalize_split_name(record.extra.get("split"))


def match_rows(
    answers: Sequence[Record], key: Sequence[Record], key_name: str, split: str | None = None
) -> list[int]:
    """Returns the index in `key` of each of `answers`.

    Rows match by id. If an id repeats, they match by id, text and offsets where both files have
    those, and otherwise by order, within `split` if it is given.

    Raises:
        UserError: an answer has no row in `key`, or the match is ambiguous.
    """
    repeat = _describe_repeated_id(key) or _describe_repeated_id(answers)
    if not repeat:
        return _match_by_identity(
            answers, list(map(get_row_id, answers)), list(map(get_row_id, key)), key_name
        )
    if _has_text(answers[0]) and _has_text(key[0]):
        with_split = all(map(get_split, answers)) and any(map(get_split, key))
        answer_identities, key_identities = (
            [(get_row_id(r), r.text, r.offsets, with_split and get_split(r)) for r in records]
            for records in (answers, key)
        )
        return _match_by_identity(
            answers, answer_identities, key_identities, key_name, ", with this text and offsets,"
        )
    matches = _list_matches_by_order(list(map(get_row_id, answers)), key, split)
    if len(matches) > 1:
        raise UserError(f"{repeat} The answers fit several splits of {key_name}. Give --split.")
    if not matches:
        raise UserError(
            f"{repeat} The answers cannot be matched to {key_name} by their order either. Make "
            "the ids unique, or score the JSON lines of `relax predict` against the data file, "
            "or a run's predictions against the file of the same name in its keys/ directory."
        )
    return list(matches.pop())


def _has_text(record: Record) -> bool:
    """An id and label line is read as a record whose text is its origin."""
    return record.text != record.origin


def _describe_repeated_id(records: Sequence[Record]) -> str:
    origins: dict[str, str] = {}
    for record in records:
        if (row_id := get_row_id(record)) in origins:
            return f"{record.origin}: the id {row_id!r} is also at {origins[row_id]}."
        origins[row_id] = record.origin
    return ""


def _match_by_identity(
    answers: Sequence[Record],
    answer_identities: Sequence[Hashable],
    key_identities: Sequence[Hashable],
    key_name: str,
    qualifier: str = "",
) -> list[int]:
    """Matches each answer to the first unused row of the key with an equal identity."""
    unused_indices: dict[Hashable, deque[int]] = defaultdict(deque)
    for index, identity in enumerate(key_identities):
        unused_indices[identity].append(index)
    key_indices, unmatched = [], []
    for answer, identity in zip(answers, answer_identities, strict=True):
        if identity not in unused_indices:
            unmatched.append(answer)
        elif unused_indices[identity]:
            key_indices.append(unused_indices[identity].popleft())
        else:
            raise UserError(
                f"{answer.origin}: the id {get_row_id(answer)!r}{qualifier} has more answers than "
                f"rows in the key {key_name}. Remove the repeated answers."
            )
    if unmatched:
        raise UserError(
            f"{unmatched[0].origin}: the id {get_row_id(unmatched[0])!r}{qualifier} is not in the "
            f"key {key_name}. Of {len(answers):,} answers, {len(unmatched):,} have no row there. "
            "Check that the key is for the same data."
        )
    return key_indices


def _list_matches_by_order(
    answer_ids: list[str], key: Sequence[Record], split: str | None
) -> set[tuple[int, ...]]:
    """Returns the distinct matches with all of `key`, or with one of its splits.

    A match that answers every pair of its rows takes precedence over those that do not.
    """
    all_rows = dict(enumerate(key))
    subsets = [
        {index: record for index, record in all_rows.items() if get_split(record) == name}
        for name in ({split} if split else set(map(get_split, key)))
    ]
    complete_matches, partial_matches = set[tuple[int, ...]](), set[tuple[int, ...]]()
    for rows in (all_rows, *(subset for subset in subsets if len(subset) < len(key))):
        # `predict --format=semeval` writes a line for each row, in order.
        if list(map(get_row_id, rows.values())) in (answer_ids, make_ids_unique(answer_ids)):
            complete_matches.add(tuple(rows))
            continue
        pairs = _select_distinct_pairs(rows)
        if match := _match_run_ids(answer_ids, pairs):
            (complete_matches if len(match) == len(pairs) else partial_matches).add(match)
    return complete_matches or partial_matches


def _select_distinct_pairs(rows: Mapping[int, Record]) -> dict[int, Record]:
    """Returns the rows that a run writes a line for: the first of each pair."""
    indices = list(rows)
    aligned = align_predictions((record, None) for record in rows.values())
    return {indices[row.record_index]: rows[indices[row.record_index]] for row in aligned}


def _match_run_ids(answer_ids: list[str], pairs: Mapping[int, Record]) -> tuple[int, ...]:
    """Matches ids that a run wrote with `make_ids_unique`. Returns no indices on failure."""
    pair_ids = list(map(get_row_id, pairs.values()))
    index_by_id = dict(zip(make_ids_unique(pair_ids), pairs, strict=True))
    if len(set(answer_ids)) < len(answer_ids) or not index_by_id.keys() >= set(answer_ids):
        return ()
    indices = tuple(index_by_id[answer_id] for answer_id in answer_ids)
    # If the run had only some of the rows with an id, its suffixes number other rows than these.
    row_counts = Counter(pair_ids)
    answer_counts = Counter(get_row_id(pairs[index]) for index in indices)
    is_unambiguous = all(row_counts[row_id] == count for row_id, count in answer_counts.items())
    return indices if is_unambiguous else ()
