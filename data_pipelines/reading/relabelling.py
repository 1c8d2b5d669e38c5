"""Applies `--label_names`, `--null_label` and `--symmetric` to labels."""

import logging
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from data_pipelines.errors import format_flag
from data_pipelines.formats.fields import FieldError
from data_pipelines.formats.rows import RelationAnnotation
from data_pipelines.reading.options import ReadOptions, normalize_relation_name, split_labels
from data_pipelines.schema.labels import (
    NO_RELATION,
    escape_label,
    get_null_name,
    is_null,
    normalize_label,
    split_label,
    strip_final_punctuation,
)

log = logging.getLogger(__name__)

_MIN_TYPO_SIMILARITY = 0.75  # the `difflib` ratio of one wrong letter in four


class LabelResolver:
    """Applies the label options to the labels of one input.

    Without `needs_labels`, a numeric label needs no name.

    Attributes:
        null_label: The label, known to `is_null`, that replaces the names in `--null_label`.
        conflict: Describes why the null label is ambiguous, or is empty.
    """

    def __init__(self, read_options: ReadOptions, needs_labels: bool) -> None:
        names = list(map(strip_final_punctuation, read_options.null_labels))
        self.null_label = names[0] if names and is_null(names[0]) else NO_RELATION
        self.conflict = ""
        self._options = read_options
        self._needs_labels = needs_labels
        self._null_names = {_get_label_key(name): name for name in names}
        # The first spelling of each label in the input, by `_get_label_key`.
        self._null_spellings: dict[str, str] = {}
        self._relation_spellings: dict[str, str] = {}  # only with `--null_label`

    def resolve(self, annotation: RelationAnnotation) -> RelationAnnotation:
        """Returns `annotation` with a string label that `is_null` classifies as the options do.

        Raises:
            FieldError: the label is a number that has no name.
        """
        if annotation.label is None:
            return annotation
        options = self._options
        label = self._resolve_null(strip_final_punctuation(self._get_name(annotation.label)))
        if options.symmetric and normalize_label(label)[0] in options.symmetric_relations:
            return annotation._replace(label=split_label(label)[0], symmetric=True)
        return annotation if label == annotation.label else annotation._replace(label=label)

    def check_null_labels(self, input_name: str, is_native_format: bool) -> None:
        """Detects a mistyped `--null_label` after the last row, and sets `conflict` or warns.

        A name that no row has is not an error in itself: a test set may have no null row, and
        relax writes a custom name as `NO_RELATION`. It is suspect if a similar label, or a default
        null name, was read as a relation.

        Args:
            input_name: The name of the input, for the message.
            is_native_format: Whether relax may have written the input.
        """
        unmatched = {
            key: name for key, name in self._null_names.items() if key not in self._null_spellings
        }
        if not unmatched or self.conflict:
            return
        labels = list(self._relation_spellings.values())
        similar = [match for name in unmatched.values() for match in _find_similar(name, labels)]
        has_no_match = len(unmatched) == len(self._null_names)
        suspects = similar or [
            label for label in labels if has_no_match and _is_default_null(label)
        ]
        if not suspects:
            return
        message = (
            f"--null_label has {', '.join(map(repr, unmatched.values()))}, and no row of "
            f"{input_name} has that label, so {suspects[0]!r} would be a relation."
        )
        has_unnamed_null = has_no_match and NO_RELATION in self._null_spellings
        is_typo = any(map(_is_default_null, similar))
        if is_typo or (has_unnamed_null and not is_native_format):
            null_labels = list(self._null_spellings.values())
            flag = format_flag("null_label", ",".join([suspects[0], *null_labels]))
            self.conflict = f"{message} If it means no relation, pass {flag}."
            if null_labels:
                # Another input of the same command may use the unmatched names.
                other_names = [] if is_typo else unmatched.values()
                flag = format_flag("null_label", ",".join([*other_names, *null_labels]))
                self.conflict += f" If it is a relation, pass {flag}."
        elif self._needs_labels:
            log.warning("%s Check the spelling of --null_label.", message)

    def _get_name(self, label: str | int) -> str:
        options = self._options
        name = str(label)
        if options.label_names and name.removeprefix("-").isdecimal():
            if name not in options.names_by_number:
                raise FieldError(f"the label {label} has no name in --label_names.")
            return options.names_by_number[name]
        if isinstance(label, int) and self._needs_labels and name not in options.null_labels:
            raise FieldError(
                f"the label {label} is a number, so relax cannot tell which one means no relation. "
                "Name them in order from 0, as in --label_names=no_relation,works_for."
            )
        return name

    def _resolve_null(self, label: str) -> str:
        if not self._null_names:
            if _is_default_null(label):
                self._add_null_spelling(_get_label_key(label), label)
            return label
        key = _get_label_key(label)
        # relax writes a custom null label as NO_RELATION, and must be able to read its output.
        if key in self._null_names or key == self.null_label == NO_RELATION:
            self._add_null_spelling(key, label)
            return label if key == get_null_name(self.null_label) else self.null_label
        self._relation_spellings.setdefault(key, label)
        return escape_label(label) if _is_default_null(label) else label

    def _add_null_spelling(self, key: str, label: str) -> None:
        """Sets `conflict` if there are two null labels, and `--null_label` does not list both."""
        if key in self._null_spellings:
            return
        self._null_spellings[key] = label
        first_key, first_label = next(iter(self._null_spellings.items()))
        if self.conflict or key == first_key or {first_key, key} <= self._null_names.keys():
            return
        if self._null_names:
            names = [*self._options.null_labels, NO_RELATION]
            alternative = "rename it"
        else:
            names = [first_label, label]
            example = label if get_null_name(label) == NO_RELATION else first_label
            alternative = f"name the other, as in {format_flag('null_label', example)}"
        self.conflict = (
            f"Both {first_label!r} and {label!r} may mean no relation. If both do, pass "
            f"{format_flag('null_label', ','.join(names))}. If one is a relation, {alternative}."
        )


def _is_default_null(label: str) -> bool:
    """Returns whether `label`, with or without a direction suffix, is a default null name."""
    return not normalize_label(label)[0]


def _get_label_key(label: str) -> str:
    """Returns a key that is equal for the spellings of one name, and distinct for null names."""
    return normalize_label(label)[0] or get_null_name(split_label(label)[0])


def _find_similar(name: str, labels: Iterable[str]) -> list[str]:
    """Returns the `labels` of which `name` may be a misspelling, the most similar first."""
    labels_by_name = {split_label(label)[0].casefold(): label for label in labels}
    matches = get_close_matches(name.casefold(), labels_by_name, cutoff=_MIN_TYPO_SIMILARITY)
    return [labels_by_name[match] for match in matches]


def find_unmatched_options(read_options: ReadOptions, labels: Iterable[str]) -> Iterator[str]:
    """Yields a message for each option whose label is not among the resolved `labels`."""
    relations = {normalize_label(label)[0] for label in labels}
    if read_options.null_label and "" not in relations:
        yield f"--null_label is {read_options.null_label!r}, and no row has that label."
    for value in filter(str.strip, read_options.symmetric_values):
        names = split_labels(value)
        unmatched = [name for name in names if normalize_relation_name(name) not in relations]
        if not unmatched or normalize_relation_name(value) in relations:
            continue
        null_keys = set(map(_get_label_key, read_options.null_labels))
        name = strip_final_punctuation(unmatched[0])
        if _get_label_key(name) in null_keys or (not null_keys and _is_default_null(name)):
            yield (
                f"--symmetric has {name!r}, which means no relation. If it is a relation, name "
                "the null label with --null_label."
            )
        else:
            yield f"--symmetric is {value!r}, and no row has that label."
