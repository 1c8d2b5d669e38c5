"""Label Studio's JSON export. JSON-MIN has no relations."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from data_pipelines.errors import format_flag
from data_pipelines.formats import fields
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import (
    Fields,
    Format,
    Mention,
    ParsedRow,
    RelationAnnotation,
    SkippedRow,
)
from data_pipelines.io.lines import format_excerpt
from data_pipelines.io.raw_row import RawRow

_DEFAULT_LABEL = "related"  # the relations of a project with no <Relations> tag have no label
_TASK_FIELDS = ("id", "data", "annotations", "completions")
_ANNOTATION_FIELDS = ("result", "was_cancelled", "ground_truth")
_RESULT_FIELDS = ("id", "type", "value", "to_name", "from_id", "to_id", "direction", "labels")
# With <Text valueType="url">, `data` has such a path or URL in place of the text.
_FILE_REFERENCE = re.compile(
    r"/data/(upload|local-files)/.*|(upload/\d+/|/tasks/\d+/|[a-z][\w-]+://)\S+"
)


def _matches_row(row: Fields) -> bool:
    return isinstance(row.get("data"), Mapping)


def _parse_row(raw: RawRow, default_id: str) -> ParsedRow | SkippedRow:
    task, _ = fields.split_fields(raw.value, _TASK_FIELDS, "a task")
    if not (annotations := _get_annotations(task)):
        return SkippedRow("cancelled or not annotated in Label Studio")
    selected = max(reversed(annotations), key=_rank_annotation)
    regions = _get_regions(selected)
    indices = {str(region.get("id")): index for index, region in enumerate(regions)}
    results = [result for result in _get_results(selected) if result.get("type") == "relation"]
    relations = [relation for result in results for relation in _parse_relations(result, indices)]
    mentions = list(map(_parse_mention, regions))
    tag_names = sorted({str(region["to_name"]) for region in regions if "to_name" in region})
    if len(tag_names) > 1:
        raise FieldError(
            f"the regions are in several texts, {tag_names}. relax reads one text per task."
        )
    try:
        text, extra = find_task_text(task.get("data"), mentions, "".join(tag_names))
    except FieldError:
        if mentions:
            raise
        return SkippedRow("having no region and no known text in Label Studio")
    mentions = [_unescape_name(mention, text) for mention in mentions]
    warnings = []
    if not selected.get("ground_truth") and sum(map(bool, map(_get_regions, annotations))) > 1:
        warnings.append("the task has several annotations and no ground truth. The last is used.")
    if any(len(_get_types(region)) > 1 for region in regions):
        warnings.append("a region has several labels. The first is its type.")
    row_id = fields.parse_row_id(task.get("id"), default_id)
    return ParsedRow(raw.origin, row_id, text, mentions, relations, extra, warnings=tuple(warnings))


def _get_list(known: Fields, name: str) -> Sequence[Any]:
    return fields.parse_list(known.get(name) or [], name)


def _get_annotations(task: Fields) -> list[Fields]:
    """Returns the annotations that were not cancelled."""
    items = fields.parse_list(task.get("annotations", task.get("completions", [])), "annotations")
    annotations = [
        fields.split_fields(item, _ANNOTATION_FIELDS, "an annotation")[0] for item in items
    ]
    return [annotation for annotation in annotations if not annotation.get("was_cancelled")]


def _rank_annotation(annotation: Fields) -> tuple[bool, bool]:
    return bool(annotation.get("ground_truth")), bool(_get_regions(annotation))


def _get_results(annotation: Fields) -> list[Fields]:
    items = _get_list(annotation, "result")
    return [fields.split_fields(item, _RESULT_FIELDS, "a result")[0] for item in items]


def _get_regions(annotation: Fields) -> list[Fields]:
    """Returns each region once. Controls such as a per-region choice repeat it under its id."""
    results = _get_results(annotation)
    regions = [result for result in results if result.get("type") == "labels"]
    region_ids = {str(region.get("id")) for region in regions}
    for result in results:  # <Taxonomy>, <HyperTextLabels> and similar tags also create regions
        value, result_id = result.get("value"), str(result.get("id"))
        if isinstance(value, Mapping) and "start" in value and result_id not in region_ids:
            region_ids.add(result_id)
            regions.append(result)
    return regions


def _get_types(region: Fields) -> Sequence[Any]:
    value, _ = fields.split_fields(region.get("value"), ("labels", "taxonomy"), '"value"')
    paths = (fields.parse_list(path, "taxonomy") for path in _get_list(value, "taxonomy"))
    return _get_list(value, "labels") or [path[-1] for path in paths if path]


def find_task_text(
    data: object, mentions: Sequence[Mention] = (), tag_name: str = ""
) -> tuple[str, dict[str, Any]]:
    """Returns the text of a task's `data`, and its other fields.

    The text field may have any name. It is the field that contains the names of the `mentions`,
    or else the one called `tag_name` or `text`, or else the only string.

    Raises:
        FieldError: no field or several fields match, or the field is a reference to a file.
    """
    known, extra = fields.split_fields(data, ("text",), '"data"')
    extra = known | extra
    named_mentions = [mention for mention in mentions if mention.name and mention.name.strip()]

    def rank_field(key: str) -> tuple[int, ...]:
        text = extra[key]
        exact_count = sum(text[m.start : m.end] == m.name for m in named_mentions)
        contained_count = sum(str(mention.name) in text for mention in named_mentions)
        is_long_enough = all((mention.end or 0) <= len(text) for mention in mentions)
        return exact_count, contained_count, key == tag_name, key == "text", is_long_enough

    ranks = {key: rank_field(key) for key, value in extra.items() if isinstance(value, str)}
    if not ranks:
        raise FieldError(f'"data" has no text, only {format_excerpt(list(extra))}.')
    best_rank = max(ranks.values())
    best_keys = [key for key, rank in ranks.items() if rank == best_rank]
    key = best_keys[0]
    if len({extra[key] for key in best_keys}) > 1:
        rename_advice = 'Rename the correct field to "text"'
        raise FieldError(
            f'"data" has no "text", and any of {format_excerpt(best_keys)} could be the text.',
            f"{rename_advice}, or select it, as in {format_flag('columns', f'text={key}')}.",
            f"{rename_advice}.",
        )
    text = extra.pop(key)
    has_exact_mention = best_rank[0] > 0
    if _FILE_REFERENCE.fullmatch(text.strip()) and not has_exact_mention:
        raise FieldError(
            f"data.{key} is {format_excerpt(text)}, the path or URL of an uploaded file, so the "
            "export lacks the text. Replace it with the content of that file."
        )
    return text, extra


def _parse_mention(region: Fields) -> Mention:
    known, rest = fields.split_fields(region.get("value"), ("start", "end", "text"), '"value"')
    if "startOffset" in rest:
        is_html = str(known.get("start")).startswith("/") or "globalOffsets" in rest
        raise FieldError(
            f"the task has {'HyperText' if is_html else 'Paragraphs'} regions, whose offsets are "
            "relative to elements. relax reads the regions of a <Text> tag only."
        )
    start, end = fields.parse_start_and_end(known)
    name = fields.parse_entity_name(known.get("text")) or None
    entity_type = next(iter(_get_types(region)), None)
    return Mention(start, end, name, fields.build_type_extra(entity_type))


def _unescape_name(mention: Mention, text: str) -> Mention:
    """Restores line breaks, which Label Studio writes as a backslash and an n."""
    if mention.name and mention.name not in text:
        return mention._replace(name=mention.name.replace("\\n", "\n"))
    return mention


def _parse_relations(result: Fields, indices: dict[str, int]) -> list[RelationAnnotation]:
    """Returns a relation for each label and direction of `result`."""
    head = fields.get_entity_index(result.get("from_id"), indices, "from_id")
    tail = fields.get_entity_index(result.get("to_id"), indices, "to_id")
    pairs = {"right": [(head, tail)], "left": [(tail, head)], "bi": [(head, tail), (tail, head)]}
    direction = str(result.get("direction") or "right").lower()
    if direction not in pairs:
        raise FieldError(
            f'"direction" must be right, left or bi, and is {format_excerpt(direction)}.'
        )
    values = _get_list(result, "labels") or [_DEFAULT_LABEL]
    labels = [fields.parse_required_label(value, "labels") for value in values]
    return [RelationAnnotation(*pair, label) for pair in pairs[direction] for label in labels]


LABEL_STUDIO = Format("label_studio", _matches_row, _parse_row, is_document_level=True)
