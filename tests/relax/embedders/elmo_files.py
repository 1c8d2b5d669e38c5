"""Writes a small random ELMo in the official layout, and computes its outputs in plain NumPy."""

import json

import h5py
import numpy as np

from benchmarks.elmo_files import RELEASED_OPTIONS, write_elmo
from tests.relax.models.reference import sigmoid

SMALL_OPTIONS = {
    "lstm": RELEASED_OPTIONS["lstm"]
    | {"projection_dim": 4, "dim": 6, "cell_clip": 0.4, "proj_clip": 0.2},
    "char_cnn": RELEASED_OPTIONS["char_cnn"]
    | {"filters": [[1, 3], [3, 5]], "embedding": {"dim": 2}},
}


def write_small_elmo(directory):
    """Writes `SMALL_OPTIONS` and matching random weights in `directory`, and returns it."""
    return write_elmo(directory, SMALL_OPTIONS)


def compute_reference_layers(directory, words):
    """Returns `[layers, words, width]` for one sentence, as AllenNLP does."""
    options = json.loads((directory / "elmo_options.json").read_text())
    with h5py.File(directory / "elmo_weights.hdf5") as file:
        x = _encode_words(file, words, options["char_cnn"])
        layers = [[x, x]]
        for index in (0, 1):
            groups = [file[f"RNN_{d}/RNN/MultiRNNCell/Cell{index}/LSTMCell"] for d in (0, 1)]
            forward_inputs, backward_inputs = layers[-1]
            forward = _apply_lstm(groups[0], forward_inputs, options["lstm"])
            backward = _apply_lstm(groups[1], backward_inputs[::-1], options["lstm"])[::-1]
            if index > 0:  # the skip connection
                forward, backward = forward + forward_inputs, backward + backward_inputs
            layers.append([forward, backward])
    return np.array([np.hstack(layer)[1:-1] for layer in layers])


def _encode_words(file, words, options):
    # Ids 256 to 260 are the sentence's start and end, the word's start and end, and padding.
    rows = [[258, *word, 259] for word in ([256], *(w.encode()[:48] for w in words), [257])]
    characters = file["char_embed"][...][[row + [260] * (50 - len(row)) for row in rows]]
    features = []
    for index, (window, _) in enumerate(options["filters"]):
        kernel, bias = file[f"CNN/W_cnn_{index}"][0], file[f"CNN/b_cnn_{index}"][...]
        sums = [np.tensordot(characters[:, i : i + window], kernel) for i in range(51 - window)]
        features.append(np.maximum(np.max(sums, axis=0) + bias, 0))
    x = np.hstack(features)
    for highway in (file["CNN_high_0"], file["CNN_high_1"]):
        gate = sigmoid(x @ highway["W_carry"] + highway["b_carry"])
        transformed = np.maximum(x @ highway["W_transform"] + highway["b_transform"], 0)
        x = gate * transformed + (1 - gate) * x
    return x @ file["CNN_proj/W_proj"] + file["CNN_proj/b_proj"]


def _apply_lstm(group, inputs, options):
    weight, bias, projection = (group[name][...] for name in ("W_0", "B", "W_P_0"))
    cell, hidden = 0, np.zeros_like(inputs[0])
    outputs = []
    for word in inputs:
        gates = np.concatenate([word, hidden]) @ weight + bias
        input_gate, candidate, forget_gate, output_gate = np.split(gates, 4)
        cell = sigmoid(forget_gate + 1) * cell + sigmoid(input_gate) * np.tanh(candidate)
        cell = cell.clip(-options["cell_clip"], options["cell_clip"])
        hidden = (sigmoid(output_gate) * np.tanh(cell)) @ projection
        hidden = hidden.clip(-options["proj_clip"], options["proj_clip"])
        outputs.append(hidden)
    return np.array(outputs)
