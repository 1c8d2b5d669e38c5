"""Renders the model card, the README.md of a model directory. It quotes no training text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

from data_pipelines.features.markers import MARKER_STRATEGIES
from relax.settings import BUNDLED_ENCODER
from relax.storage.spec import ModelSpec

_CREDITS = {
    "semeval": "SemEval-2010 Task 8 (Hendrickx et al. 2010, CC BY 3.0)",
    "kbp37": "KBP-37 (Zhang and Wang 2015)",
    "demo": "relax's demo sentences, which are model-written and model-labelled",
}
_TAGGED_EXAMPLE = 'print(model.predict("The <e1>fire</e1> came from a faulty <e2>heater</e2>."))'
_TYPED_EXAMPLE = """\
head, tail = {"start": 0, "end": 3, "type": "A"}, {"start": 9, "end": 13, "type": "B"}
print(model.predict({"text": "Ann left Acme.", "head": head, "tail": tail}))"""
METRIC_NAMES = {"macro_f1": "Macro F1", "micro_f1": "Micro F1", "accuracy": "Accuracy"}


def get_dataset_name(manifest: Mapping[str, Any]) -> str:
    """Returns the built-in data set that a run trained on, or "" for the user's data."""
    return "" if "train" in manifest["data_checksums"] else manifest["config"]["data"]["dataset"]


def render_model_card(
    spec: ModelSpec, manifest: Mapping[str, Any], pair_count: int, metrics: Mapping[str, Any]
) -> str:
    """Returns Markdown. `manifest` and `metrics` are a run's config.json and metrics.json."""
    embedder, label_set = spec.embedder, spec.label_set
    if embedder.name == BUNDLED_ENCODER:
        encoder = "the embedder in `encoder/`"
        base_model = ""
    else:
        encoder = f"`{embedder.name}` at commit `{embedder.revision}`"
        base_model = f"\nbase_model: {embedder.name}"
    needs_types = MARKER_STRATEGIES[embedder.markers].needs_types
    labels = (_escape_markdown(label_set.format_label(name)) for name in label_set.names)
    score_rows = "\n".join(starmap(_format_score_row, metrics.items()))
    return f"""---
library_name: relax
pipeline_tag: text-classification
tags: [relation-extraction]{base_model}
---

# A relax model

It classifies the relation between two entities in a sentence, with the `{spec.head.name}` head \
over {encoder}.
It was trained on {pair_count:,} pairs from {_describe_training_data(manifest)}, with seed \
{manifest["config"]["seed"]} and relax {manifest["versions"]["relax-re"]}.

```python
import relax

model = relax.load("THIS_DIRECTORY")
{_TYPED_EXAMPLE if needs_types else _TAGGED_EXAMPLE}
```

## Scores

F1 excludes the null label. The 95% confidence intervals are in parentheses.

| Split | Pairs | {" | ".join(METRIC_NAMES.values())} |
|---|---|---|---|---|
{score_rows}

## Labels

{_format_list(labels)}

## Limitations

{_format_list(_list_limitations(spec, metrics))}
"""


def _describe_training_data(manifest: Mapping[str, Any]) -> str:
    description = _CREDITS.get(get_dataset_name(manifest), "a custom data set")
    if "teacher" in manifest["data_checksums"]:
        if "unlabelled" in manifest["data_checksums"]:
            description += " and from unlabelled text"
        description += ", with distillation from a teacher model"
    return description


def _list_limitations(spec: ModelSpec, metrics: Mapping[str, Any]) -> Iterator[str]:
    label_set = spec.label_set
    yield "The scores apply to text like the training data. Evaluate it on your data before use."
    for split, split_metrics in metrics.items():
        if (count := split_metrics.get("texts_in_train")) is not None:
            yield f"Texts of the {split} set that are also training texts: {count:,}."
    if label_set.null_index is None:
        yield "It has no null label, so it predicts a relation for any two entities."
    if label_set.ignores_direction:
        yield "It does not predict a relation's direction."
    if label_set.rule.types:
        yield f"In a document it relates only {_escape_markdown(str(label_set.rule))}."
    if spec.head.name == "malnet" and spec.head.key_word_rule:
        yield "Its key-word rule is specific to English."


def _format_score_row(split: str, metrics: Mapping[str, Any]) -> str:
    name = "Test" if split == "test" else "Dev, used for checkpoint selection"
    if "folds" in metrics:
        name = f"{metrics['folds']} folds of cross-validation"
    cells = [
        "{:.1f} ({:.1f}, {:.1f})".format(metrics[key], *metrics["intervals"][key])
        for key in METRIC_NAMES
    ]
    return f"| {name} | {metrics['count']:,} | {' | '.join(cells)} |"


def _format_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~$]", r"\\\g<0>", " ".join(text.split()))
