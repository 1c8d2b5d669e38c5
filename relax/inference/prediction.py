"""A model's prediction for one entity pair."""

import html
from dataclasses import dataclass, field
from typing import Any

from data_pipelines.schema.labels import get_relation_name
from data_pipelines.schema.records import Record
from relax.inference.explanation import Explanation


@dataclass(frozen=True)
class Prediction:
    """`subject` and `object` follow the label's direction, not the order in the text.

    `alternatives` has the `top_k` labels with their probabilities, in descending order.
    """

    label: str
    probability: float
    subject: str
    relation: str
    object: str
    alternatives: tuple[tuple[str, float], ...] = field(repr=False)
    record: Record = field(repr=False)
    explanation: Explanation | None = field(default=None, repr=False, hash=False)

    @classmethod
    def from_ranking(
        cls,
        record: Record,
        ranking: tuple[tuple[str, float], ...],
        explanation: Explanation | None = None,
    ) -> Prediction:
        """Returns the prediction of the first label in `ranking`."""
        label, probability = ranking[0]
        relation = get_relation_name(label)
        spans = record.get_subject_and_object(label)
        subject, object_ = (record.text[span.start : span.end] for span in spans)
        return cls(label, probability, subject, relation, object_, ranking, record, explanation)

    def format_summary(self) -> str:
        """Returns the label, its probability, and the channel shares of any explanation."""
        channels = self.explanation.channels if self.explanation else {}
        shares = [f"{name.replace('_', ' ')} {share:.0%}" for name, share in channels.items()]
        return "; ".join([f"{self.label}, probability {self.probability:.2f}", *shares])

    def _repr_html_(self) -> str | None:
        """Returns the notebook rendering of an explained prediction."""
        if self.explanation is None:
            return None
        return f"<p>{self.explanation.to_html()}<br>{html.escape(self.format_summary())}</p>"

    def to_json(self) -> dict[str, Any]:
        """Returns the record with `prediction`, `probability`, and any `explanation` or `top_k`."""
        ranking = [{"label": name, "probability": round(p, 6)} for name, p in self.alternatives]
        fields = self.record.to_json()
        fields |= {"prediction": self.label, "probability": ranking[0]["probability"]}
        for name in ("top_k", "explanation"):  # stale if the input is an earlier prediction
            fields.pop(name, None)
        fields |= {"explanation": self.explanation.to_json()} if self.explanation else {}
        return fields | ({"top_k": ranking} if len(ranking) > 1 else {})
