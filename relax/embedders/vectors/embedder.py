"""The word-vector embedder: a pretrained vector, if any, plus a learned one, if any."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import override

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from data_pipelines.batching.batch import Features
from data_pipelines.errors import UserError
from data_pipelines.features.embedded import Vectors
from data_pipelines.features.examples import Example
from data_pipelines.features.markers import NO_MARKERS
from data_pipelines.features.tokenizers import MAX_WORDS, Tokenization, make_single_token_ranges
from data_pipelines.filesystem.hashing import hash_file, hash_values
from data_pipelines.text.words import Words, split_words
from relax.embedders.base import Embedded, Embedder, TunedStage
from relax.layers.masking import mean_over_ranges
from relax.pretrained import hub
from relax.pretrained.vector_readers import SPACY_FILES
from relax.pretrained.vector_table import INDEX_FILE, VectorTable
from relax.runtime.precision import Precision
from relax.settings import EmbedderSettings

_SCRATCH_NAME = "scratch"
_VOCABULARY_FILE = "vocabulary.json"
_MAX_VOCABULARY_SIZE = 50_000
# Rows of the learned table. A word outside the vocabulary has `_PRETRAINED_ONLY_ROW`, which adds
# nothing, if it has a pretrained vector, and otherwise `_UNKNOWN_ROW`.
_PRETRAINED_ONLY_ROW, _UNKNOWN_ROW, _FIRST_WORD_ROW = range(3)


def is_word_vectors(name: str, path: Path) -> bool:
    """Returns whether `name`, which expands to `path`, selects `VectorEmbedder`."""
    if path.is_dir():
        is_stored = (path / INDEX_FILE).exists() or (path / _VOCABULARY_FILE).exists()
        return is_stored or bool(_find_spacy_directories(path))
    return path.is_file() or name == _SCRATCH_NAME or name.startswith("spacy/")


def _find_spacy_directories(path: Path) -> list[Path]:
    """An installed spaCy package has its model in a subdirectory."""
    patterns = (SPACY_FILES[1], f"*/{SPACY_FILES[1]}")
    return [keys_path.parents[1] for pattern in patterns for keys_path in path.glob(pattern)]


class LearnedVectors(TunedStage):
    """A trainable table of `row_count` rows. With 0 rows, it has no parameters."""

    row_count: int

    @nn.compact
    def __call__(self, features: Features) -> Embedded:
        """Returns the sum of each word's pretrained vector and its learned row."""
        indices = features.vocabulary_indices
        words = jnp.zeros((*indices.shape, self.width))
        if self.input_width:
            vectors = features.vectors.astype(jnp.float32)
            words = mean_over_ranges(vectors, features.word_token_ranges, self.precision)
        if self.row_count:
            initializer = nn.initializers.normal(0.0 if self.input_width else 0.1)
            table = self.param("table", initializer, (self.row_count, self.width))
            words += jnp.where(indices[..., None] == _PRETRAINED_ONLY_ROW, 0, table[indices])
        return self.add_mean_summary(words, features)


class WordTokenizer:
    """Each word is one token, whose id is its row in the pretrained table, or -1."""

    max_tokens, markers, context_words = MAX_WORDS, NO_MARKERS, 0

    def __init__(self, table: VectorTable | None, vocabulary: Sequence[str]) -> None:
        self._table = table
        self._rows_by_word = {word: row for row, word in enumerate(vocabulary, _FIRST_WORD_ROW)}

    def __call__(self, sentences: Sequence[Words]) -> list[Tokenization]:
        """Returns each sentence's ids, with its rows in the learned table."""
        words = [word for sentence in sentences for word in _normalize_words(sentence)]
        ids = self._table.find_rows(words) if self._table else np.full(len(words), -1, np.int32)
        rows = np.array(
            [self._rows_by_word.get(word.lower(), _PRETRAINED_ONLY_ROW) for word in words], np.int32
        )
        rows[(rows == _PRETRAINED_ONLY_ROW) & (ids < 0)] = _UNKNOWN_ROW
        ends = np.cumsum([len(sentence.texts) for sentence in sentences])[:-1]
        by_sentence = zip(np.split(ids, ends), np.split(rows, ends), strict=True)
        return [
            Tokenization(sentence_ids, make_single_token_ranges(len(sentence_ids)), sentence_rows)
            for sentence_ids, sentence_rows in by_sentence
        ]


class VectorEmbedder(Embedder):
    """`settings.name` is a vector file, a spaCy model, a stored embedder, or `scratch`."""

    uses_cache = False

    def __init__(
        self,
        settings: EmbedderSettings,
        precision: Precision,
        training_texts: Callable[[], Iterable[str]],
    ) -> None:
        path = Path(settings.name).expanduser()
        self._table = table = _open_table(settings, path)
        supported_fields = ("tune_vectors",) if table else ("tune_vectors", "width")
        super().__init__(settings, "these word vectors", supported_fields)
        self._is_trainable = settings.tune_vectors or not table
        self._vocabulary: list[str] = []
        if self._is_trainable and (path / _VOCABULARY_FILE).exists():
            self._vocabulary = _read_vocabulary(path / _VOCABULARY_FILE)
        elif self._is_trainable:
            self._vocabulary = _build_vocabulary(training_texts())
        self.tokenizer = WordTokenizer(table, self._vocabulary)
        input_width = table.values.shape[1] if table else 0
        row_count = _FIRST_WORD_ROW + len(self._vocabulary) if self._is_trainable else 0
        self.tuned = LearnedVectors(
            input_width, input_width or settings.width, precision, row_count
        )

    @override
    def encode_frozen(self, block: Sequence[Example]) -> Vectors:
        ids = np.concatenate([example.tokens.ids for example in block])
        vectors = np.zeros(self.get_frozen_shape(block), np.float16)
        if self._table:
            vectors[ids >= 0] = self._table.values[ids[ids >= 0]]
        return vectors

    @override
    def list_files(self) -> dict[str, Path | bytes]:
        files: dict[str, Path | bytes] = dict(self._table.files if self._table else {})
        if self._is_trainable:
            files[_VOCABULARY_FILE] = json.dumps(self._vocabulary).encode()
        return files

    @cached_property
    def weights_fingerprint(self) -> str:
        """A digest of the pretrained table and the vocabulary."""
        paths = self._table.files.values() if self._table else ()
        return hash_values(*map(hash_file, paths), self._vocabulary)


def _open_table(settings: EmbedderSettings, path: Path) -> VectorTable | None:
    """Returns the pretrained table, or None for vectors that are learned from scratch."""
    if (path / INDEX_FILE).exists():
        return VectorTable(path)
    if sources := [path] if path.is_file() else _find_spacy_directories(path):
        return VectorTable.from_source(sources[0])
    if settings.name == _SCRATCH_NAME or (path / _VOCABULARY_FILE).exists():
        return None
    advice = hub.format_local_copy_advice(
        "A spaCy model's directory, or a word2vec, GloVe or fastText file,"
    )
    directory = hub.fetch_files(settings.name, settings.revision, SPACY_FILES, advice)
    return VectorTable.from_source(directory)


def _normalize_words(words: Words) -> list[str]:
    return [unicodedata.normalize("NFC", word).replace("\u2019", "'") for word in words.texts]


def _build_vocabulary(texts: Iterable[str]) -> list[str]:
    """Returns the most frequent words. Those that occur once are omitted, to train `_UNKNOWN_ROW`.

    Consecutive equal texts are the pairs of one sentence, and count once.
    """
    counts = Counter(
        word.lower() for text, _ in groupby(texts) for word in _normalize_words(split_words(text))
    )
    return [word for word, count in counts.most_common(_MAX_VOCABULARY_SIZE) if count > 1]


def _read_vocabulary(path: Path) -> list[str]:
    try:
        return list(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is corrupt: {error}.") from error
