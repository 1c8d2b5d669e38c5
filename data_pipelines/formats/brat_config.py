"""brat's `annotation.conf`: which relations are symmetric, and the order of their roles."""

import re
from collections.abc import Sequence
from pathlib import Path

from data_pipelines.formats.fields import AmbiguityError
from data_pipelines.io.lines import read_lines

_ROLE = re.compile(r"[\s,]([^\s,:<?*+{]+)[^\s,:]*:")
_NUMBERED_ROLE = re.compile(r"(\D*)(\d{1,9})")
_ORDERED_ROLES = (("subject", "object"), ("head", "tail"), ("source", "target"), ("from", "to"))

type _Signature = tuple[str, ...]  # a label, followed by its roles


class AnnotationConfig:
    """The relations that the file `path` declares. With None, there are no declarations."""

    def __init__(self, path: Path | None) -> None:
        self.symmetric_labels: set[str] = set()
        self._declared: set[_Signature] = set()
        self._first_origins: dict[_Signature, str] = {}
        section = "relations"
        for _, text in read_lines(path, "") if path else ():
            if header := re.fullmatch(r"\[(\w+)\]", text):
                section = header[1]
            elif section == "relations" and not text.startswith("#"):
                label = text.split()[0]
                self._declared.add((label, *_ROLE.findall(text)))
                if re.search(r"<REL-TYPE>:\S*symmetric", text):
                    self.symmetric_labels.add(label)

    def is_reversed(self, label: str, roles: Sequence[str], origin: str) -> bool:
        """Returns whether the relation at `origin`, with `roles` in file order, has its tail first.

        Raises:
            AmbiguityError: the order is undeclared, and an earlier relation has the opposite one.
        """
        first, second = roles
        signature = (label, first, second)
        opposite = (label, second, first)
        first_match, second_match = map(_NUMBERED_ROLE.fullmatch, roles)
        if first_match and second_match and first_match[1] == second_match[1]:
            return int(first_match[2]) > int(second_match[2])
        if first == second or label in self.symmetric_labels or signature in self._declared:
            return False
        if opposite in self._declared or (second.lower(), first.lower()) in _ORDERED_ROLES:
            return True
        if opposite in self._first_origins:
            raise AmbiguityError(
                f"{label} has the roles {first}, {second} at {origin}, and {second}, {first} at "
                f"{self._first_origins[opposite]}. Declare the head's role first under [relations] "
                f"in annotation.conf, as in `{label} {second}:<ENTITY>, {first}:<ENTITY>`."
            )
        self._first_origins.setdefault(signature, origin)
        return False


def find_config(directory: Path) -> Path | None:
    """Returns the nearest `annotation.conf` at or above `directory`, as brat does, or None."""
    directory = directory.absolute()
    paths = (parent / "annotation.conf" for parent in (directory, *directory.parents))
    return next((path for path in paths if path.is_file()), None)
