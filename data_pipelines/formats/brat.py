"""brat's standoff format: a `.txt` and an `.ann` file for each document."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from data_pipelines.errors import UserError
from data_pipelines.formats.brat_config import AnnotationConfig, find_config
from data_pipelines.formats.fields import normalize_name
from data_pipelines.formats.rows import Format, Mention, ParsedRow, RelationAnnotation
from data_pipelines.formats.unsupported import describe_directory
from data_pipelines.io.directories import list_visible_files
from data_pipelines.io.lines import (
    MAX_ROW_CHARACTERS,
    Line,
    format_excerpt,
    open_bytes,
    open_text,
    read_lines,
)
from data_pipelines.io.raw_row import RawRow

_ENTITY = re.compile(
    r"T\S+\s+(?P<type>\S+) +(?P<offsets>\d{1,9} +\d{1,9}(?:; ?\d{1,9} +\d{1,9})*)"
    r"(?:\s+(?P<name>.*))?"
)
_RELATION = re.compile(r"R\S+\s+(\S+) +(\S+):(\S+) +(\S+):(\S+)")
_EVENT = re.compile(r"E\S*(\s+\S+:\S+)+")
_IGNORED_ID = re.compile(r"[AMN]\d\S*|#\S*")  # attributes, modifications, normalizations, notes
_ALIAS_LABEL = "equiv"
_MAX_SET_MEMBERS = 99


class _DocumentFile(NamedTuple):
    annotation_path: Path
    document_id: str
    config: AnnotationConfig
    encoding: str


class _UnresolvedRelation(NamedTuple):
    origin: str
    head_id: str
    tail_id: str
    label: str
    is_symmetric: bool


def is_brat(path: Path) -> bool:
    """Returns whether `path` is a directory, or one of the two files of a brat document."""
    return path.is_dir() or (path.suffix in (".ann", ".txt") and path.with_suffix(".ann").is_file())


def read_brat_rows(path: Path, encoding: str) -> Iterator[RawRow]:
    """Yields a row for the document `path`, or for each document below the directory `path`.

    Hidden files and directories are ignored. A row's key is its top-level subdirectory.

    Raises:
        UserError: the directory has no `.ann` file.
    """
    if path.is_dir():
        root = path
        files = [file for file in list_visible_files(path) if file.suffix == ".ann"]
    else:
        root = path.parent
        files = [path.with_suffix(".ann")]
    if not files:
        raise UserError(describe_directory(path))
    config_paths = {parent: find_config(parent) for parent in {file.parent for file in files}}
    configs = {config: AnnotationConfig(config) for config in set(config_paths.values())}
    for file in files:
        stem = file.relative_to(root).with_suffix("")
        config = configs[config_paths[file.parent]]
        document = _DocumentFile(file, stem.as_posix(), config, encoding)
        yield RawRow(str(file), document, "".join(stem.parent.parts[:1]))


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow:
    annotation_path, document_id, config, encoding = raw.value
    text = _read_text(annotation_path.with_suffix(".txt"), encoding)
    mentions: list[Mention] = []
    targets: dict[str, int | str] = {}  # an entity's index, or the id of an event's trigger
    unresolved: list[_UnresolvedRelation] = []
    for origin, line in _join_wrapped_lines(read_lines(annotation_path, encoding), text):
        annotation_id, *words = line.split()
        if annotation_id in targets:
            raise UserError(f"{origin}: the id {annotation_id} occurs twice.")
        if entity := _ENTITY.fullmatch(line):
            targets[annotation_id] = len(mentions)
            mentions.append(_parse_mention(entity, origin))
        elif relation := _RELATION.fullmatch(line):
            unresolved.append(_parse_relation(relation, config, origin))
        elif annotation_id == "*" and words:
            label, *members = words[: _MAX_SET_MEMBERS + 1]
            pairs = combinations(members, 2)
            unresolved += [_UnresolvedRelation(origin, *pair, label, True) for pair in pairs]
        elif _EVENT.fullmatch(line):
            targets[annotation_id] = words[0].rpartition(":")[2]
            unresolved += [
                _UnresolvedRelation(origin, annotation_id, argument_id, role, False)
                for role, argument_id in _parse_arguments(words[1:])
            ]
        elif not _IGNORED_ID.fullmatch(annotation_id):
            raise UserError(f"{origin}: {format_excerpt(line)} is not a brat annotation.")
    relations = [
        RelationAnnotation(
            _get_mention_index(head_id, targets, origin),
            _get_mention_index(tail_id, targets, origin),
            label,
            is_symmetric,
        )
        for origin, head_id, tail_id, label, is_symmetric in unresolved
        if label.lower() != _ALIAS_LABEL
    ]
    return ParsedRow(raw.origin, document_id, text, mentions, relations, {})


def _read_text(path: Path, encoding: str) -> str:
    with open_bytes(path) as byte_stream, open_text(byte_stream, encoding) as stream:
        text = stream.read(MAX_ROW_CHARACTERS + 1)
    if len(text) > MAX_ROW_CHARACTERS:
        raise UserError(f"{path} is longer than {MAX_ROW_CHARACTERS:,} characters.")
    Line(str(path), text).validate()
    return text


def _join_wrapped_lines(lines: Sequence[Line], text: str) -> list[Line]:
    """Rejoins the `.ann` lines of each entity that spans a line break in `text`."""
    joined: list[Line] = []
    for line in lines:
        line.validate()
        if joined and _continues_entity(line.text, joined[-1].text, text):
            joined[-1] = Line(joined[-1].origin, f"{joined[-1].text} {line.text}")
        else:
            joined.append(line)
    return joined


def _continues_entity(line: str, previous_line: str, text: str) -> bool:
    entity = _ENTITY.fullmatch(previous_line)
    if not entity or not entity["name"]:
        return False
    span_length = sum(end - start + 1 for start, end in _parse_fragments(entity["offsets"]))
    if len(f"{entity['name']} {line}") >= span_length:
        return False
    adjacent_words = entity["name"].split()[-1] + line.split()[0]
    return normalize_name(adjacent_words) in normalize_name(text)


def _parse_fragments(offsets: str) -> list[tuple[int, int]]:
    return [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]


def _parse_mention(entity: re.Match[str], origin: str) -> Mention:
    """Returns the mention. A discontinuous span extends from its first fragment to its last."""
    fragments = _parse_fragments(entity["offsets"])
    start = min(start for start, _ in fragments)
    end = max(end for _, end in fragments)
    extra = {"type": entity["type"]}
    return Mention(start, end, entity["name"], extra, fragments if fragments[1:] else (), origin)


def _parse_relation(
    relation: re.Match[str], config: AnnotationConfig, origin: str
) -> _UnresolvedRelation:
    label, first_role, head_id, second_role, tail_id = relation.groups()
    if config.is_reversed(label, (first_role, second_role), origin):
        head_id, tail_id = tail_id, head_id
    return _UnresolvedRelation(origin, head_id, tail_id, label, label in config.symmetric_labels)


def _parse_arguments(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields an event's roles and ids. brat numbers a repeated role from 2, as in `Theme2`."""
    arguments = [word.rpartition(":")[::2] for word in words]
    roles = {role for role, _ in arguments}
    for role, argument_id in arguments:
        stem = role.rstrip("0123456789")
        is_distinct_role = stem.lower() in ("", "arg") or {f"{stem}0", f"{stem}1"} & roles
        yield role if is_distinct_role else stem, argument_id


def _get_mention_index(annotation_id: str, targets: dict[str, int | str], origin: str) -> int:
    """Returns the index of an entity, or of the trigger of an event."""
    target = targets.get(annotation_id)
    index = targets.get(target) if isinstance(target, str) else target
    if not isinstance(index, int):
        raise UserError(f"{origin}: the relation names {annotation_id}, and no entity has that id.")
    return index


BRAT = Format("brat", lambda row: False, _parse_row, is_document_level=True)
