"""Turns a request into jobs for the scheduler, and their results into a response body."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from data_pipelines.errors import UserError
from data_pipelines.reading import RecordReader
from data_pipelines.reading.texts import TextDocument, read_texts
from data_pipelines.schema.records import Record, Span
from data_pipelines.text.words import split_words
from relax.extraction.candidates import CandidatePair
from relax.extraction.cost import estimate_pair_cost, estimate_text_cost
from relax.extraction.extractor import Extractor, get_finder_texts
from relax.extraction.passages import Passage
from relax.extraction.scored_pairs import ScoredPair
from relax.extraction.triples import Extraction, SkippedSpan
from relax.inference.candidates import filter_candidate_pairs
from relax.inference.prediction import Prediction
from relax.inference.predictor import Predictor
from relax.serving.batcher import Job
from relax.serving.requests import ExtractRequest, Input, PredictRequest, RequestError
from relax.serving.scheduler import ItemError, Scheduler

MAX_PAIRS_WITH_MARKERS = 20_000  # in a request
MAX_PAIRS = 200_000
MAX_EXPLAINED_WORDS = 128  # with tuned layers, which take a pass for each word
_SENTENCES_PER_STEP = 32


class Service:
    """`predict` and `extract` raise `RequestError`, and need `scheduler.run` to be running."""

    def __init__(self, predictor: Predictor, extractor: Extractor) -> None:
        self.predictor = predictor
        self.extractor = extractor
        self.scheduler = Scheduler()
        self._tokenizer = predictor.backend.tokenizer

    async def predict(self, request: PredictRequest) -> dict[str, Any]:
        """Returns the response body of `POST /predict`."""
        records, costs = await asyncio.to_thread(self._prepare_prediction, request)
        job = Job(self._predict_records, (request.top_k, request.explain), records)
        try:
            return {"results": await self.scheduler.submit(job, costs)}
        except ItemError as error:
            raise RequestError(422, str(error), error.index) from error

    async def extract(self, request: ExtractRequest) -> dict[str, Any]:
        """Returns the response body of `POST /extract`."""
        documents, batches = await asyncio.to_thread(self._prepare_extraction, request)
        extractions = dict(enumerate(map(_start_extraction, documents)))
        has_markers = not self._tokenizer.markers.shares_encoding
        limit = MAX_PAIRS_WITH_MARKERS if has_markers else MAX_PAIRS
        pending, scored = list[CandidatePair](), list[ScoredPair]()
        for passages in batches:
            sentence_spans = await self._find_entities(passages)
            candidates = self.extractor.select_pairs(passages, sentence_spans, extractions)
            remaining_count = limit - len(scored) - len(pending)
            await asyncio.to_thread(pending.extend, islice(candidates, remaining_count + 1))
            if len(scored) + len(pending) > limit:
                raise RequestError(
                    413,
                    f"The request has more than {limit:,} entity pairs, which is the limit. "
                    "Split the text into several requests, or use `relax extract`.",
                )
            # Without markers, the pairs reuse the tagger's latest encodings. With markers, scoring
            # is the slow stage, so it starts only after all pairs are counted.
            if not has_markers or passages is batches[-1]:
                costs = await asyncio.to_thread(list, self._estimate_pair_costs(pending))
                job = Job(self.extractor.score_pairs, (), pending)
                scored += await self.scheduler.submit(job, costs)
                pending = []
        return await asyncio.to_thread(self._build_body, scored, extractions, request.threshold)

    def _prepare_prediction(self, request: PredictRequest) -> tuple[list[Record], list[float]]:
        records = _read_inputs(self._read_records, request.inputs)
        costs: list[float] = [estimate_text_cost(r.text, self._tokenizer) for r in records]
        if request.explain and self.predictor.backend.explains_by_occlusion:
            for index, record in enumerate(records):
                word_count = self._count_explained_words(record)
                if word_count > MAX_EXPLAINED_WORDS:
                    detail = (
                        f"{record.origin}: explain takes one pass for each of the {word_count:,} "
                        f"words that the model reads, and the limit is {MAX_EXPLAINED_WORDS}."
                    )
                    raise RequestError(422, detail, index)
                costs[index] += word_count**2
        return records, costs

    def _count_explained_words(self, record: Record) -> int:
        """Returns the number of words that the tuned layers read."""
        words, context = split_words(record.text), self._tokenizer.context_words
        if not context:
            return len(words.texts)
        starts, ends = zip(*record.offsets, strict=True)
        first, end = words.find_word_range(min(starts), max(ends))
        return len(words.texts[max(first - context, 0) : end + context])

    def _read_records(self, inputs: list[Input]) -> list[Record]:
        reader = RecordReader(inputs, needs_labels=False)
        items = filter_candidate_pairs(reader, self.predictor.label_set)
        # An annotated document may have very many pairs, and one extra pair proves the error.
        records = [item for item in islice(items, len(inputs) + 1) if isinstance(item, Record)]
        _validate_origins(records, len(inputs), "expected one pair. Send a document to /extract")
        return records

    def _predict_records(self, records: list[Record], top_k: int, explain: bool) -> list[Any]:
        predictions = self.predictor.stream_predictions(records, top_k, explain=explain)
        return [
            prediction.to_json() for prediction in predictions if isinstance(prediction, Prediction)
        ]

    def _prepare_extraction(
        self, request: ExtractRequest
    ) -> tuple[list[TextDocument], list[list[Passage]]]:
        documents, batches = _read_inputs(self._read_documents, request.inputs)
        try:
            return list(self.extractor.validate_documents(documents)), batches
        except UserError as error:
            raise RequestError(422, str(error)) from error

    def _read_documents(
        self, inputs: list[Input]
    ) -> tuple[list[TextDocument], list[list[Passage]]]:
        documents = list(read_texts(inputs))
        problem = "expected one document, and this row was rejected or cancelled"
        _validate_origins(documents, len(inputs), problem)
        return documents, list(self.extractor.batch_passages(documents, _SENTENCES_PER_STEP))

    async def _find_entities(self, passages: list[Passage]) -> list[list[Span]]:
        texts = get_finder_texts(passages)
        costs = [estimate_text_cost(text, self._tokenizer) for text in texts]
        try:
            return await self.scheduler.submit(Job(self.extractor.find_entities, (), texts), costs)
        except ItemError as error:
            indices = [
                passage.document_index for passage in passages for _ in get_finder_texts([passage])
            ]
            raise RequestError(422, str(error), indices[error.index]) from error

    def _estimate_pair_costs(self, pairs: list[CandidatePair]) -> Iterator[float]:
        previous_text = None
        for record in (pair.record for pair in pairs):
            estimate = estimate_pair_cost if record.text == previous_text else estimate_text_cost
            yield estimate(record.text, self._tokenizer)
            previous_text = record.text

    def _build_body(
        self, scored: list[ScoredPair], extractions: dict[int, Extraction], threshold: float | None
    ) -> dict[str, Any]:
        self.extractor.collect_triples(scored, extractions, threshold)
        results = extractions.values()
        return {
            "results": [[triple.to_json() for triple in result.triples] for result in results],
            "entities": [[entity.to_json() for entity in result.entities] for result in results],
            "skipped": [list(map(asdict, result.skipped)) for result in results],
            "warnings": [result.warnings for result in results],
        }


def _start_extraction(document: TextDocument) -> Extraction:
    if document.text.strip():
        return Extraction()
    reason = "The text is empty or contains only whitespace."
    return Extraction(skipped=[SkippedSpan(0, len(document.text), reason)])


def _validate_origins(
    items: Sequence[Record | TextDocument], input_count: int, problem: str
) -> None:
    """Raises `UserError` unless each input gave exactly one item."""
    origins = [item.origin for item in items]
    if origins != (expected := [f"input {index}" for index in range(input_count)]):
        origin = next(origin for origin in expected if origins.count(origin) != 1)
        raise UserError(f"{origin}: {problem}.")


def _read_inputs[ResultT](read: Callable[[list[Input]], ResultT], inputs: list[Input]) -> ResultT:
    """Returns `read(inputs)`. On a `UserError`, the shortest failing prefix gives the index."""
    errors: dict[int, UserError] = {}

    def is_invalid_prefix(index: int) -> bool:
        try:
            read(inputs[: index + 1])
        except UserError as error:
            errors[index] = error
        return index in errors

    try:
        return read(inputs)
    except UserError as error:
        index = bisect_left(range(len(inputs) - 1), True, key=is_invalid_prefix)
        raise RequestError(422, str(errors.get(index, error)), index) from error
