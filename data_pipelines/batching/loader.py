"""Collates and prefetches training batches with Grain."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from data_pipelines.batching.batch import Batch, BatchShape, collate_batch
from data_pipelines.batching.training_plan import TrainingPlan
from data_pipelines.features.embedded import EmbeddedExample

type BlockLoader = Callable[[Sequence[int]], list[EmbeddedExample]]  # takes block indices


class HostShard(NamedTuple):
    """Identifies this host's rows of each global batch."""

    host_index: int = 0
    host_count: int = 1
    batch_multiple: int = 1  # divides the padded batch size; a multiple of `host_count`

    def pad_shape(self, shape: BatchShape) -> BatchShape:
        """Returns `shape` with its sentence count rounded up to a multiple of `batch_multiple`."""
        padded_count = -(-shape.sentence_count // self.batch_multiple) * self.batch_multiple
        return shape._replace(sentence_count=padded_count)


def load_training_batches(
    plan: TrainingPlan,
    steps: range,
    load_blocks: BlockLoader,
    shard: HostShard,
    put_on_devices: Callable[[Batch], Batch],
) -> Iterator[Batch]:
    """Yields this host's shard of the batch of each of `steps`, after `put_on_devices`.

    One window of `plan` is in memory at a time. `load_blocks` runs on the caller's thread, since
    it may be a collective operation of all hosts.
    """
    import grain  # imports JAX, which the commands that only read data must not load

    examples: list[EmbeddedExample] = []

    def build_batch(step: int) -> Batch:
        example_indices, shape = plan[step]
        row_count = shard.pad_shape(shape).sentence_count // shard.host_count
        local_indices = example_indices[shard.host_index * row_count :][:row_count]
        local_examples = [examples[index] for index in local_indices]
        local_shape = shape._replace(sentence_count=row_count)
        width = examples[0][1].shape[1]
        return put_on_devices(collate_batch(local_examples, local_shape, width))

    for window_index, window_steps in groupby(steps, key=plan.get_window_index):
        examples.clear()
        examples.extend(load_blocks(plan.windows[window_index]))
        dataset = grain.MapDataset.source(list(window_steps)).map(build_batch)
        yield from dataset.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4))
