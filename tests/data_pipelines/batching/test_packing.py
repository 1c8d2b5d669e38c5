import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.batching.packing import pack_sequences

LENGTHS = st.lists(st.integers(1, 300), min_size=1, max_size=40)


def make_sequences(lengths):
    return [np.arange(length, dtype=np.int32) + 1000 * i for i, length in enumerate(lengths)]


@given(LENGTHS, st.integers(1, 4))
def test_each_sequence_is_intact_in_one_row(lengths, device_count):
    sequences = make_sequences(lengths)
    batches = list(pack_sequences(sequences, 512, device_count))
    for index, sequence in enumerate(sequences):
        (batch,) = [batch for batch in batches if (batch.segments == index).any()]
        mask = batch.segments == index
        assert mask.any(axis=1).sum() == 1
        assert batch.ids[mask].tolist() == sequence.tolist()
        assert batch.positions[mask].tolist() == list(range(len(sequence)))


@given(LENGTHS, st.integers(1, 4))
def test_row_count_is_multiple_of_device_count(lengths, device_count):
    batches = pack_sequences(make_sequences(lengths), 512, device_count)
    assert all(len(batch.ids) % device_count == 0 for batch in batches)


def test_padding_is_below_three_percent_for_typical_lengths():
    lengths = np.random.default_rng(0).integers(8, 60, 1024)
    batches = pack_sequences(make_sequences(lengths), 1024)
    assert lengths.sum() / sum(batch.ids.size for batch in batches) > 0.97
