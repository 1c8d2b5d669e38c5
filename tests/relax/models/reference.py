"""MALNet's equations in plain NumPy, for one sentence and one pair, without padding or hoisting."""

import numpy as np


def softmax(x):
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def apply_linear(params, x):
    return x @ params["weight"].T + params.get("bias", 0)


def apply_multi_head_attention(queries, keys, values, head_count):
    heads = zip(*(np.split(x, head_count, axis=-1) for x in (queries, keys, values)), strict=True)
    return np.hstack([softmax(q @ k.T / np.sqrt(q.shape[-1])) @ v for q, k, v in heads])


def apply_self_attention(params, x, head_count):
    projections = [apply_linear(params[name], x) for name in ("query", "key", "value")]
    return apply_linear(params["output"], apply_multi_head_attention(*projections, head_count))


def apply_lstm(input_params, recurrent_weight, x):
    cell = hidden = np.zeros(recurrent_weight.shape[1])
    outputs = []
    for word in x:
        gates = apply_linear(input_params, word) + recurrent_weight @ hidden
        input_gate, forget_gate, candidate, output_gate = np.split(gates, 4)
        cell = sigmoid(forget_gate + 1) * cell + sigmoid(input_gate) * np.tanh(candidate)
        hidden = sigmoid(output_gate) * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs)


def apply_blstm(params, x):
    forward = apply_lstm(params["forward"], params["recurrent"][0], x)
    backward = apply_lstm(params["backward"], params["recurrent"][1], x[::-1])[::-1]
    return np.hstack([forward, backward])


def apply_entity_attention(params, entity, h, head_count):
    """Returns H (eq. 11-13) with the query tiled over the sentence, as in the paper."""
    queries = apply_linear(params["query"], np.tile(entity, (len(h), 1)))
    keys, values = h @ params["key"].T, h @ params["value"].T
    head_outputs = apply_multi_head_attention(queries, keys, values, head_count)
    return apply_linear(params["output"], head_outputs)


def compute_latent_type(params, entity):
    return softmax(params["types"] @ entity) @ params["types"]


def compute_distance(word_index, span):
    start, end = span
    if word_index < start:
        return word_index - start
    return max(word_index - end + 1, 0)


def compute_filter_weights(params, t, latent_types, spans, max_distance):
    """Returns alpha (eq. 16-17), from one matrix W over [H1, Z, H2, Y1, Y2, p1, p2]."""
    (h1, y1), (h2, y2) = (
        np.split(block, 2, axis=1) for block in np.split(params["from_entities"]["weight"], 2)
    )
    p1, p2 = np.split(params["from_positions"]["weight"], 2)
    w = np.hstack([h1, params["from_words"]["weight"], h2, y1, y2, p1, p2])
    logits = []
    for word_index, row in enumerate(t):
        distances = [compute_distance(word_index, span) for span in spans]
        position_indices = np.clip(distances, -max_distance, max_distance) + max_distance
        features = np.concatenate([row, *latent_types, *params["positions"][position_indices]])
        logits.append(params["vector"] @ np.tanh(w @ features + params["from_words"]["bias"]))
    return softmax(np.array(logits))


def list_key_words(spans, may_be_key):
    entity_indices = {index for start, end in spans for index in range(start, end)}
    pair_range = range(min(entity_indices), max(entity_indices) + 1)
    return [index for index in pair_range if index in entity_indices or may_be_key[index]]


def convolve_key_words(params, words):
    """Returns R* (eq. 19)."""
    taps = np.split(params["taps"]["weight"], 9)
    biases = np.split(params["bias"], 3)
    features = []
    for window, first_tap, bias in zip((2, 3, 4), (0, 2, 5), biases, strict=True):
        kernel = np.hstack(taps[first_tap : first_tap + window])
        padded = np.pad(words, ((0, max(0, window - len(words))), (0, 0)))
        windows = [padded[i : i + window].ravel() for i in range(len(padded) - window + 1)]
        features.append(np.max([np.maximum(kernel @ w + bias, 0) for w in windows], axis=0))
    return np.concatenate(features)


def apply_malnet(params, settings, x, may_be_key, spans):
    """Returns the scores (eq. 20) and alpha (eq. 17)."""
    head_count = settings.attention_heads
    z = apply_self_attention(params["self_attention"], x, head_count)  # eq. 1-3
    if settings.attention_residual:
        z = x + z
        z = (z - z.mean(axis=1, keepdims=True)) / np.sqrt(z.var(axis=1, keepdims=True) + 1e-6)
        z = (z * params["attention_norm"]["scale"] + params["attention_norm"]["bias"]) / 2
    h = apply_blstm(params["blstm"], x)  # eq. 4-10
    entities = [h[start:end].mean(axis=0) for start, end in spans]
    h1, h2 = (
        apply_entity_attention(params["entity_attention"], entity, h, head_count)
        + settings.entity_residual * entity
        for entity in entities
    )
    t = np.hstack([h1, z, h2])  # eq. 14
    alpha = np.full(len(x), 1 / len(x))
    if settings.use_filter:
        types = [compute_latent_type(params["latent_types"], entity) for entity in entities]
        alpha = compute_filter_weights(params["filter"], t, types, spans, settings.max_distance)
    scores = apply_linear(params["sentence_scores"], alpha @ t)
    if settings.use_key_words:
        r_star = convolve_key_words(params["key_words"], x[list_key_words(spans, may_be_key)])
        scores = scores + settings.key_word_weight * apply_linear(params["key_word_scores"], r_star)
    return scores, alpha
