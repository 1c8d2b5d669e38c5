"""Implements `relax.inference.backend.Backend` with JAX. That protocol documents each method."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from data_pipelines.batching.batch import BatchShape
from data_pipelines.features.embedded import EmbeddedExample, Vectors
from data_pipelines.features.examples import Example
from relax.backends.jax import programs
from relax.backends.jax.checksums import compute_checksum
from relax.embedders.base import Embedder
from relax.embedders.transformer.embedder import TransformerEmbedder
from relax.models.network import Network
from relax.pretrained.transformer_files import EncoderFiles
from relax.progress import track_progress
from relax.runtime.allocator import release_freed_memory
from relax.runtime.compilation_cache import use_compilation_cache
from relax.runtime.sharding import Shardings
from relax.settings import EmbedderSettings
from relax.storage.parameters import Params


class JaxEncoder:
    """Implements `Encoder` with the frozen stage of `embedder`."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.tokenizer = embedder.tokenizer

    @use_compilation_cache()
    def embed(self, examples: Sequence[Example]) -> Vectors:
        return self.embedder.encode_frozen(examples)


class JaxBackend(JaxEncoder):
    """Implements `Backend`, with `params` replicated on the local devices."""

    def __init__(self, embedder: Embedder, network: Network, params: Params) -> None:
        super().__init__(embedder)
        self.network = network
        self.params = jax.device_put(params, Shardings.from_local_devices().replicated)
        self.has_tagger = network.entity_type_count > 0
        self.explains_by_occlusion = network.embedder.runs_on_tokens

    @property
    def weights_checksum(self) -> str:
        return compute_checksum(self.params)

    @cached_property
    def inference_params(self) -> Params:
        """`params`, with the tuned layers already cast to the dtype of their products."""
        cast = self.network.embedder.cast_for_prediction
        return {name: cast(p) if name == "embedder" else p for name, p in self.params.items()}

    @use_compilation_cache()
    def score_pairs(self, examples: Sequence[EmbeddedExample]) -> NDArray[np.float32]:
        return programs.score_pairs(self.network, self.inference_params, examples)

    @use_compilation_cache()
    def score_spans(self, examples: Sequence[EmbeddedExample]) -> list[NDArray[np.float32]]:
        padded = programs.SPAN_PROBABILITIES.run(self.network, self.inference_params, examples)
        return [p[: len(e.may_be_key)] for p, (e, _) in zip(padded, examples, strict=True)]

    @use_compilation_cache()
    def compute_attributions(
        self, examples: Sequence[EmbeddedExample]
    ) -> list[dict[str, NDArray[Any]]]:
        return programs.ATTRIBUTIONS.run(self.network, self.inference_params, examples)

    @use_compilation_cache()
    def warm_up(self, max_length: int) -> None:
        has_many_pairs = {
            programs.PAIR_SCORES: self.tokenizer.markers.shares_encoding,
            programs.ATTRIBUTIONS: False,
        }
        if self.has_tagger:
            has_many_pairs[programs.SPAN_PROBABILITIES] = False
        jobs = [
            (program, shape)
            for program, many_pairs in has_many_pairs.items()
            for shape in program.build_plan(self.network).list_shapes(max_length, many_pairs)
        ]

        def compile_shape(program: programs.Program, shape: BatchShape) -> None:
            jax.block_until_ready(program.run_batch(self.network, self.inference_params, [], shape))

        # One thread traces while the other compiles. More threads would raise peak memory.
        with (
            track_progress("Compiling shapes", len(jobs)) as advance,
            ThreadPoolExecutor(2) as pool,
        ):
            for _ in pool.map(compile_shape, *zip(*jobs, strict=True)):
                advance(1)
        release_freed_memory()

    def load_encoder(self, files: EncoderFiles) -> JaxEncoder:
        settings = EmbedderSettings(name=str(files.directory), mean_layers=1)
        return JaxEncoder(TransformerEmbedder(settings, self.network.head.precision, files))
