"""The public `Model`: a facade over prediction, evaluation and extraction."""

from collections.abc import Iterable, Mapping
from typing import Any, overload

from data_pipelines.errors import UserError
from data_pipelines.reading import Item, ReadOptions, Source
from data_pipelines.reading.sources import is_dataframe
from data_pipelines.schema.records import Record
from relax.evaluation.scorer import Score
from relax.extraction.calls import extract_triples
from relax.inference import dataframes
from relax.inference.evaluation import evaluate_predictor
from relax.inference.prediction import Prediction
from relax.inference.predictor import Predictor


class Model:
    """What `relax.load` and `relax.train` return. Methods raise `UserError` for invalid input."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the model can predict."""
        return self.predictor.labels

    @property
    def threshold(self) -> float:
        """The default minimum probability of a triple in `extract`."""
        return self.predictor.calibration.threshold

    @overload
    def predict(self, inputs: Item, *, top_k: int = 1, explain: bool = False) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(
        self, inputs: Iterable[Item], *, top_k: int = 1, explain: bool = False
    ) -> list[Prediction]: ...
    @overload
    def predict(
        self, inputs: Any, *, top_k: int = 1, explain: bool = False, columns: Mapping[str, str]
    ) -> Any: ...

    def predict(
        self,
        inputs: Any,
        *,
        top_k: int = 1,
        explain: bool = False,
        columns: Mapping[str, str] | None = None,
    ) -> Any:
        """Returns a `Prediction` for a tagged sentence or a record, and a list for an iterable.

        A DataFrame gives a DataFrame with the same index; `columns` maps its column names.
        """
        if is_dataframe(inputs):
            items = dataframes.read_dataframe_items(inputs, columns or {})
            predictions = self.predict(items, top_k=top_k, explain=explain)
            return dataframes.add_prediction_columns(inputs, predictions, top_k, explain)
        is_single = isinstance(inputs, str | Mapping | Record) or not isinstance(inputs, Iterable)
        source = [inputs] if is_single else iter(inputs)
        results = self.predictor.stream_predictions(source, top_k, explain=explain)
        predictions = [result for result in results if isinstance(result, Prediction)]
        if is_single and len(predictions) != 1:
            raise UserError(f"inputs is one text with {len(predictions)} pairs. Pass it in a list.")
        return predictions[0] if is_single else predictions

    def evaluate(self, data: Source, **options: Any) -> Score:
        """Returns the official score on `data`, or on its test set if it has several splits.

        `options` are the fields of `ReadOptions`.
        """
        return evaluate_predictor(self.predictor, data, ReadOptions(**options))

    def extract(
        self,
        text: Any,
        entities: Any = None,
        *,
        threshold: float | None = None,
        type_map: Mapping[str, str] | None = None,
        language: str = "",
    ) -> Any:
        """Returns the triples of a text or a document, and for an iterable a list for each.

        `entities` is a list of spans in the text, a mapping from names to types, or a value of
        `relax extract --entities`.
        """
        return extract_triples(self.predictor, text, entities, threshold, type_map, language)
