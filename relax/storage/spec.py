"""A model's stored configuration."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.schema.label_set import LabelSet
from relax.settings import BUNDLED_ENCODER, EmbedderSettings, HeadSettings, Settings, parse_settings

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to rebuild a network, except its weights."""

    label_set: LabelSet
    embedder: EmbedderSettings
    head: HeadSettings
    precision: str
    # False for models of earlier releases, which read a hub encoder's vocab.txt alone.
    use_tokenizer_settings: bool = True

    def to_json(self) -> dict[str, Any]:
        """Returns the spec's fields of config.json."""
        return {
            **self.label_set.to_json(),
            "embedder": asdict(self.embedder),
            "head": asdict(self.head),
            "precision": self.precision,
            "use_tokenizer_settings": self.use_tokenizer_settings,
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], path: Path) -> ModelSpec:
        """Inverts `to_json`. Raises `UserError`, which names `path`, for an invalid document."""
        try:
            sections = {key: document[key] for key in ("embedder", "head", "precision")}
            settings = parse_settings(Settings, sections)
            label_set = LabelSet.from_json(document)
        except (KeyError, TypeError, UserError) as error:
            raise UserError(f"{path} is corrupt: {error!r}.") from error
        name, revision = settings.embedder.name, settings.embedder.revision
        is_pinned_hub_id = _HUB_ID.fullmatch(name) and _COMMIT.fullmatch(revision)
        if name != BUNDLED_ENCODER and not is_pinned_hub_id:
            raise UserError(
                f"{path} has embedder.name {name!r} and embedder.revision {revision!r}. A stored "
                f"model must name {BUNDLED_ENCODER!r}, or a hub id and a commit hash."
            )
        use_settings = bool(document.get("use_tokenizer_settings"))
        return cls(label_set, settings.embedder, settings.head, settings.precision, use_settings)
