"""Runs `Extractor` and `Service` over a NumPy backend, and prints the results as JSON.

It runs as a script, since the test process has already imported JAX.
"""

import asyncio
import json
import sys

import numpy as np

from data_pipelines.features.tokenizers import CharacterTokenizer
from data_pipelines.reading.texts import read_texts
from data_pipelines.schema.label_set import LabelSet
from relax.extraction.extractor import Extractor
from relax.inference.predictor import Predictor
from relax.serving.app import build_app
from relax.serving.requests import ExtractRequest, PredictRequest
from relax.serving.service import Service
from relax.serving.warm_up import warm_up

LABEL_SET = LabelSet.from_labels(["Cause-Effect(e1,e2)", "Other"])
LABELS_BY_WORD = {"caused": "Cause-Effect(e1,e2)", "followed": "Cause-Effect(e2,e1)"}
TEXT = "The storm caused a flood. The fire followed the spark. The cat saw a dog."
TAGGED_TEXT = "The <e1>fire</e1> followed the <e2>spark</e2>."


class NumpyBackend:
    """A word's vector is a one-hot label. Scores sum the vectors between the entities."""

    tokenizer = CharacterTokenizer()
    has_tagger = False
    explains_by_occlusion = False

    def embed(self, examples):
        blocks = []
        for example in examples:
            vectors = np.zeros((len(example.tokens.ids), len(LABEL_SET.names)), np.float16)
            for word, label in LABELS_BY_WORD.items():
                characters = example.tokens.ids[:, 1 : len(word) + 1]
                is_word = (characters == list(word.encode())).all(axis=1)
                vectors[is_word, LABEL_SET.get_index(label)] = 1
            blocks.append(vectors)
        return np.concatenate(blocks)

    def score_pairs(self, examples):
        sums = []
        for example, vectors in examples:
            word_vectors = vectors[example.tokens.word_ranges[:, 0]]
            for (_, head_end), (tail_start, _) in example.entities[example.pairs]:
                sums.append(word_vectors[head_end:tail_start].sum(axis=0))
        scores = 10 * np.array(sums, np.float32)
        scores[:, LABEL_SET.null_index] = 5
        return scores

    def warm_up(self, max_length):
        """NumPy needs no compilation."""


async def send_requests(service):
    app = build_app(service)
    async with app.router.lifespan_context(app):
        return {
            "extract": await service.extract(ExtractRequest(inputs=[TEXT])),
            "predict": await service.predict(PredictRequest(inputs=[TAGGED_TEXT])),
        }


def main():
    predictor = Predictor(LABEL_SET, NumpyBackend())
    extractor = Extractor(predictor, "nouns", threshold=0.5)
    (passages,) = extractor.batch_passages(read_texts([TEXT]))
    triples = [triple.to_json() for _, triple in extractor(passages)]
    service = Service(predictor, extractor)
    warm_up(service)
    bodies = asyncio.run(send_requests(service))
    print(json.dumps(bodies | {"triples": triples, "modules": sorted(sys.modules)}))


if __name__ == "__main__":
    main()
