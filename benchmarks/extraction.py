"""Micro F1 from raw text, with exact spans and types, and the speed relative to the encoder alone.

    python -m benchmarks.extraction MODEL FILE --ordinary=TEXT_FILE

FILE annotates full texts, one sentence a row; its test split is used. TEXT_FILE has one sentence a
line, and contains none of the model's relations, so each triple from it is a false positive.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import relax
from benchmarks.timing import describe_processor, measure_second_call, measure_seconds
from data_pipelines.features.examples import build_text_examples
from data_pipelines.reading import ReadOptions, read_records
from data_pipelines.schema.labels import is_null
from data_pipelines.schema.records import Record
from relax.evaluation.metrics import RelationCounts
from relax.extraction.triples import Triple
from relax.model import Model


def print_accuracy(model: Model, records: Sequence[Record], texts: dict[str, str]) -> None:
    """Prints the precision, recall and F1 of the triples from `texts`, keyed by document id."""
    gold_triples = {
        (record.extra["document"], record.offsets, record.types, record.label)
        for record in records
        if not is_null(record.get_gold_label())
    }
    documents = [{"id": document_id, "text": text} for document_id, text in texts.items()]
    predicted_triples = {
        _get_triple_key(triple) for triples in model.extract(documents) for triple in triples
    }
    true_positive_count = len(gold_triples & predicted_triples)
    counts = RelationCounts(true_positive_count, len(predicted_triples), len(gold_triples))
    print(f"{len(texts)} sentences, threshold {model.threshold}")
    print(f"Precision {counts.precision:.1f}%, recall {counts.recall:.1f}%")
    print(f"F1 {counts.f1:.1f}%", flush=True)


def print_speed(model: Model, texts: list[str]) -> None:
    """Prints the rate of extraction from `texts`, and its ratio to that of the frozen encoder."""
    backend = model.predictor.backend
    encoder_seconds = measure_seconds(
        lambda: backend.embed(build_text_examples(texts, backend.tokenizer))
    )
    extraction_seconds = measure_seconds(lambda: model.extract(texts))
    print(f"{describe_processor()}: {len(texts) / extraction_seconds:.1f} sentences a second")
    print(f"That is {encoder_seconds / extraction_seconds:.0%} of the speed of the encoder alone.")


def print_pair_cost(model: Model, records: Sequence[Record]) -> None:
    """Prints the time to predict all pairs of each sentence, relative to one pair of each."""
    one_per_text = list({record.text: record for record in records}.values())
    one_pair_seconds = measure_second_call(lambda: model.predict(one_per_text))
    all_pairs_seconds = measure_second_call(lambda: model.predict(records))
    print(
        f"{len(records) / len(one_per_text):.1f} given pairs a sentence take "
        f"{all_pairs_seconds / one_pair_seconds:.2f} times as long as one."
    )


def print_false_positives(model: Model, texts: list[str]) -> None:
    """Prints the number of triples, by relation, from `texts` that contain no relation."""
    counts = Counter(triple.relation for triples in model.extract(texts) for triple in triples)
    print(f"False triples in {len(texts)} ordinary sentences: {counts.total()} {dict(counts)}")


def _get_triple_key(triple: Triple) -> tuple[object, ...]:
    entities = triple.subject, triple.object
    offsets = tuple((entity.start, entity.end) for entity in entities)
    types = tuple((entity.type or "").lower() for entity in entities)
    return triple.id, offsets, types, triple.relation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--split", default="test")
    parser.add_argument("--ordinary", type=Path, required=True)
    flags = parser.parse_args()

    model = relax.load(flags.model)
    records = list(read_records(flags.file, ReadOptions(split=flags.split)))
    texts = {record.extra["document"]: record.text for record in records}
    print_accuracy(model, records, texts)
    print_speed(model, list(texts.values()))
    print_pair_cost(model, records)
    print_false_positives(model, flags.ordinary.read_text("utf-8").splitlines())


if __name__ == "__main__":
    main()
