"""The calibration of a model's probabilities, and the faithfulness of its explanations.

    python -m benchmarks.trust MODEL FILE [--explained=200]

FILE holds labelled sentences. Calibration is measured on all of them, in 15 equal bins. From each
of the first --explained, three words outside the entities are deleted, and the probability of the
predicted label is computed again.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

import relax
from data_pipelines.reading import read_records
from data_pipelines.schema.labels import normalize_label
from data_pipelines.schema.records import Record
from data_pipelines.text.words import split_words
from relax.evaluation.calibration import compute_reliability
from relax.inference.explanation import Word
from relax.inference.prediction import Prediction
from relax.model import Model

_DELETED_WORD_COUNT = 3

type WordWeight = Callable[[Word], float | None]  # None if the model's head has no such weight


def delete_top_words(prediction: Prediction, get_weight: WordWeight) -> Record:
    """Returns the record without the non-entity words that have the highest weights.

    Spaces replace those words, so the entities' offsets stay valid.
    """
    explained_words = _get_explained_words(prediction)
    indices = [index for index, word in enumerate(explained_words) if not word.is_entity]
    indices.sort(key=lambda index: -(get_weight(explained_words[index]) or 0))
    words, characters = split_words(prediction.record.text), list(prediction.record.text)
    for index in indices[:_DELETED_WORD_COUNT]:
        characters[words.starts[index] : words.ends[index]] = " " * len(words.texts[index])
    return replace(prediction.record, text="".join(characters))


def print_calibration(model: Model, records: Sequence[Record]) -> None:
    """Prints the expected calibration error, and the AUROC of probability for correctness."""
    predictions = model.predict(records)
    probabilities = np.array([prediction.probability for prediction in predictions])
    is_correct = np.array(list(map(_is_correct, predictions)))
    margins = probabilities[is_correct, None] - probabilities[~is_correct]
    print(f"Expected calibration error: {compute_reliability(probabilities, is_correct).error:.3f}")
    print(f"AUROC, correct against incorrect: {(np.sign(margins).mean() + 1) / 2:.3f}\n")


def print_deletion_table(model: Model, records: Sequence[Record]) -> None:
    """Prints the mean decrease in probability, for each way of choosing the words to delete."""
    predictions = model.predict(records, explain=True)
    rng = np.random.default_rng(0)
    word_weights: dict[str, WordWeight] = {
        "At random": lambda word: rng.random(),
        "By filter weight": lambda word: word.filter_weight,
        "By attribution": lambda word: word.attribution,
    }
    print("| Words deleted | Mean decrease in probability | Standard error |\n|---|---|---|")
    for name, get_weight in word_weights.items():
        if all(get_weight(word) is None for word in _get_explained_words(predictions[0])):
            continue
        ablated_records = [delete_top_words(prediction, get_weight) for prediction in predictions]
        ablated_predictions = model.predict(ablated_records, top_k=len(model.labels))
        decreases = [
            original.probability - dict(ablated.alternatives)[original.label]
            for original, ablated in zip(predictions, ablated_predictions, strict=True)
        ]
        standard_error = np.std(decreases) / len(decreases) ** 0.5
        print(f"| {name} | {np.mean(decreases):.3f} | {standard_error:.3f} |")


def _get_explained_words(prediction: Prediction) -> tuple[Word, ...]:
    assert prediction.explanation is not None
    return prediction.explanation.words


def _is_correct(prediction: Prediction) -> bool:
    return normalize_label(prediction.label) == normalize_label(prediction.record.get_gold_label())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--explained", type=int, default=200)
    flags = parser.parse_args()

    model, records = relax.load(flags.model), list(read_records(flags.file))
    print_calibration(model, records)
    print_deletion_table(model, records[: flags.explained])


if __name__ == "__main__":
    main()
