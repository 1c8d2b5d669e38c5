"""MALNet's training step on one GPU or TPU chip, beside PyTorch. It needs no network and no data.

    python -m benchmarks.accelerator [--batch_size=256] [--peak_tflops=989]

Both implementations have random weights, and one batch already on the device. PyTorch runs on
CUDA, or on a TPU through torch_xla; with neither, both run on the CPU. FLOPs are those of the
matrix products in relax's step. Without --peak_tflops, the peak is the measured rate of one large
matrix product.
"""

import argparse
import importlib
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import torch
from jax.extend.core import jaxprs_in_params

from benchmarks.timing import Job, describe_processor
from benchmarks.torch_peer import TorchTrainer, convert_to_tensors
from data_pipelines.batching.batch import Batch, BatchShape, collate_batch
from relax.embedders.transformer.tuned import TunedLayers
from relax.layers.linear import multiply_matrices
from relax.models.heads.malnet import Malnet
from relax.models.network import Network, initialize_params
from relax.pretrained.transformer_config import TransformerConfig
from relax.runtime.allocator import reuse_freed_memory
from relax.runtime.hardware import resolve_precision
from relax.runtime.precision import Precision
from relax.runtime.sharding import Shardings
from relax.settings import Settings
from relax.training.step import build_step, create_train_state

_ROBERTA_BASE = TransformerConfig(
    layer_count=12,
    width=768,
    head_count=12,
    inner_width=3072,
    vocabulary_size=50265,
    position_count=514,
    first_position=2,
    token_type_count=1,
    epsilon=1e-5,
    model_type="roberta",
)
_LABEL_COUNT = 19
_WARM_UP_COUNT = 2

type _Wait = Callable[[Any], object]  # blocks until an asynchronous result is ready


class StepMeasurement(NamedTuple):
    seconds: float
    flops: int
    parameter_count: int


def make_random_batch(sentence_count: int, word_count: int) -> Batch:
    """Returns a batch with no padding, one token a word and one pair a sentence."""
    rng = np.random.default_rng(0)
    shape = BatchShape(sentence_count, word_count, word_count, entity_count=2, pair_count=1)
    features, targets = batch = collate_batch([], shape, _ROBERTA_BASE.width)
    features.vectors[:] = rng.normal(0, 0.4, features.vectors.shape)
    features.position_ids[:] = np.arange(word_count)
    features.token_counts[:] = features.word_counts[:] = word_count
    features.word_token_ranges[:] = np.arange(word_count)[:, None] + np.array([0, 1])
    features.may_be_key[:] = True
    features.entities[:] = [[1, 2], [word_count // 2, word_count // 2 + 1]]
    features.pairs[:] = [0, 1]
    features.pair_counts[:] = 1
    targets.labels[:] = rng.integers(_LABEL_COUNT, size=targets.labels.shape)
    return batch


def count_product_flops(jaxpr: Any) -> int:
    """Returns the FLOPs of the live matrix products, with a scan's body once for each iteration."""
    flops = 0
    live_variables = {id(variable) for variable in jaxpr.outvars}
    for equation in reversed(jaxpr.eqns):
        if live_variables.isdisjoint(map(id, equation.outvars)):
            continue
        live_variables.update(map(id, equation.invars))
        if equation.primitive.name == "dot_general":
            (contracted_axes, _), _ = equation.params["dimension_numbers"]
            inner_size = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted_axes)
            flops += 2 * inner_size * equation.outvars[0].aval.size
        nested_flops = sum(map(count_product_flops, jaxprs_in_params(equation.params)))
        flops += equation.params.get("length", 1) * nested_flops
    return flops


def measure_mean_seconds(job: Job, wait: _Wait, call_count: int) -> float:
    """Returns the mean duration of `call_count` queued calls of `job`, after a warm-up."""
    wait([job() for _ in range(_WARM_UP_COUNT)][-1])
    start_time = time.perf_counter()
    for _ in range(call_count):
        result = job()
    wait(result)
    return (time.perf_counter() - start_time) / call_count


def measure_peak_flops(precision: Precision) -> float:
    """Returns the best FLOP/s of one large matrix product, in JAX or, on a CPU, in PyTorch."""
    is_cpu = jax.default_backend() == "cpu"
    size = 2304 if is_cpu else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), precision.dtype)
    multiply = jax.jit(lambda x: multiply_matrices("ri,oi->ro", x, x, precision))
    products: list[tuple[Job, _Wait]] = [(lambda: multiply(matrix), jax.block_until_ready)]
    if is_cpu:
        tensor = torch.randn(size, size, dtype=getattr(torch, precision.dtype))
        products.append((lambda: tensor @ tensor.T, lambda result: result))
    seconds = min(measure_mean_seconds(job, wait, call_count=4) for job, wait in products * 3)
    return 2 * size**3 / seconds


def measure_relax_step(settings: Settings, batch: Batch, step_count: int) -> StepMeasurement:
    """Returns the mean duration and the size of relax's training step on the first device."""
    precision = resolve_precision(settings.precision)
    embedder = TunedLayers(
        _ROBERTA_BASE.width,
        _ROBERTA_BASE.width,
        precision,
        config=_ROBERTA_BASE,
        layer_count=0,
        averaged_layer_count=1,
        dropout=0.0,
        standardize=False,
        ends_on_entities=False,
    )
    network = Network(embedder, Malnet(settings.head, _LABEL_COUNT, precision))
    shardings = Shardings.from_devices(jax.local_devices()[:1])
    state = shardings.replicate(create_train_state(initialize_params(network, 0), settings))
    step = build_step(network, settings, shardings, 1)
    device_batch = shardings.shard_batch(batch)
    flops = count_product_flops(step.trace(state, device_batch).jaxpr.jaxpr)

    def run_step() -> object:
        nonlocal state
        state, loss = step(state, device_batch)
        return loss

    seconds = measure_mean_seconds(run_step, jax.block_until_ready, step_count)
    return StepMeasurement(seconds, flops, sum(x.size for x in jax.tree.leaves(state.params)))


def measure_torch_step(settings: Settings, batch: Batch, step_count: int) -> float:
    """Returns the mean duration of PyTorch's training step, on the platform that JAX uses."""
    device = {"cpu": "cpu", "gpu": "cuda", "tpu": "xla"}[jax.default_backend()]
    end_step = importlib.import_module("torch_xla").sync if device == "xla" else lambda: None
    width = _ROBERTA_BASE.width
    trainer = TorchTrainer(settings, width, _LABEL_COUNT, torch.nn.ModuleList(), device)
    device_batch = convert_to_tensors(batch, device)

    def run_step() -> object:
        loss = trainer.run_step(device_batch)
        end_step()
        return loss

    return measure_mean_seconds(run_step, lambda loss: loss.item(), step_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch_size", type=int, default=256)
    parser.add_argument("--words", type=int, default=24)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--peak_tflops", type=float, help="from the device's data sheet")
    flags = parser.parse_args()

    reuse_freed_memory()
    precision = resolve_precision("auto")
    settings = Settings(precision=precision.dtype)
    batch = make_random_batch(flags.batch_size, flags.words)
    peak_flops = 1e12 * flags.peak_tflops if flags.peak_tflops else measure_peak_flops(precision)
    relax_seconds, flops, parameter_count = measure_relax_step(settings, batch, flags.steps)
    print(
        f"{describe_processor()}, {precision.dtype}, peak {peak_flops / 1e12:.3f} TFLOP/s. A step: "
        f"{flops / flags.batch_size / 1e9:.3f} GFLOP and {batch.features.vectors[0].nbytes:,} "
        f"input bytes a sentence, {4 * parameter_count / 1e6:.1f} MB of gradients.\n\n"
        "| | Sentences a second | Fraction of peak |\n|---|---|---|"
    )

    def print_row(name: str, seconds: float) -> None:
        rate, utilization = flags.batch_size / seconds, flops / seconds / peak_flops
        print(f"| {name} | {rate:,.0f} | {utilization:.1%} |", flush=True)

    print_row("relax", relax_seconds)
    torch_seconds = measure_torch_step(settings, batch, flags.steps)
    print_row("PyTorch", torch_seconds)
    print(f"\nRatio: {torch_seconds / relax_seconds:.2f}")


if __name__ == "__main__":
    main()
