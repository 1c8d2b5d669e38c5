"""MALNet in PyTorch, for one pair a sentence, on PyTorch's fused kernels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from relax.models.key_words import WINDOWS
from relax.settings import HeadSettings

MASKED_SCORE = -1e30


class TorchMalnet(nn.Module):
    """Like relax's head, it tiles no tensor, and convolves only the key words."""

    def __init__(self, settings: HeadSettings, width: int, label_count: int) -> None:
        super().__init__()
        self.settings = settings
        blstm_width, filter_width = 2 * settings.lstm_width, settings.filter_width
        head_count, filter_count = settings.attention_heads, settings.key_word_filters
        self.self_attention = nn.MultiheadAttention(width, head_count, batch_first=True)
        self.norm = nn.LayerNorm(width)
        self.blstm = nn.LSTM(width, settings.lstm_width, batch_first=True, bidirectional=True)
        self.entity_attention = nn.MultiheadAttention(blstm_width, head_count, batch_first=True)
        latent_types = torch.randn(settings.latent_types, blstm_width) / blstm_width**0.5
        self.latent_types = nn.Parameter(latent_types)
        self.positions = nn.Embedding(2 * settings.max_distance + 1, settings.position_width)
        self.word_projection = nn.Linear(width + 2 * settings.position_width, filter_width)
        self.entity_projection = nn.Linear(4 * blstm_width, filter_width, bias=False)
        self.filter_scores = nn.Linear(filter_width, 1, bias=False)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, filter_count, size) for size in WINDOWS)
        self.sentence_scores = nn.Linear(2 * blstm_width + width, label_count)
        self.key_word_scores = nn.Linear(len(WINDOWS) * filter_count, label_count)

    def forward(self, x: Tensor, word_counts: Tensor, spans: Tensor, may_be_key: Tensor) -> Tensor:
        """Returns scores `[sentences, labels]`.

        `x` is `[sentences, words, width]`, and `spans` is `[sentences, 2 entities, start and end]`.
        """
        settings = self.settings
        indices = torch.arange(x.shape[1], device=x.device)
        padding_mask = indices >= word_counts[:, None]
        starts, ends = spans[..., :1], spans[..., 1:]
        x = self._apply_dropout(x, settings.word_dropout)
        z = self.self_attention(x, x, x, key_padding_mask=padding_mask, need_weights=False)[0]
        z = self.norm(x + z) / 2
        # Padded, not packed: the backward direction then reads padding, but oneDNN's kernel runs.
        h = self._apply_dropout(self.blstm(x)[0], settings.lstm_dropout)
        entity_mask = (starts <= indices) & (indices < ends)
        entities = (entity_mask / entity_mask.sum(-1, keepdim=True)) @ h
        attended = self.entity_attention(entities, h, h, padding_mask, need_weights=False)[0]
        attended = attended + entities
        types = (entities @ self.latent_types.T).softmax(-1) @ self.latent_types

        distances = indices - indices.clamp(starts, ends - 1)
        distances = distances.clamp(-settings.max_distance, settings.max_distance)
        positions = self.positions(distances + settings.max_distance).transpose(1, 2).flatten(2)
        word_terms = self.word_projection(torch.cat([z, positions], -1))
        entity_terms = self.entity_projection(torch.cat([attended, types], -1).flatten(1))
        filter_scores = self.filter_scores((word_terms + entity_terms[:, None]).tanh())[..., 0]
        alpha = filter_scores.masked_fill(padding_mask, MASKED_SCORE).softmax(-1)
        r = torch.cat([attended[:, 0], (alpha[:, None] @ z)[:, 0], attended[:, 1]], -1)

        between_mask = (starts.amin(1) <= indices) & (indices < ends.amax(1))
        r_star = self._convolve_key_words(x, entity_mask.any(1) | between_mask & may_be_key)
        scores = self.sentence_scores(self._apply_dropout(r, settings.filter_dropout))
        key_scores = self.key_word_scores(self._apply_dropout(r_star, settings.key_word_dropout))
        return scores + settings.key_word_weight * key_scores

    def _convolve_key_words(self, x: Tensor, key_mask: Tensor) -> Tensor:
        key_counts = key_mask.sum(1, keepdim=True)
        order = (~key_mask).to(torch.uint8).argsort(dim=1, stable=True)[:, : int(key_counts.max())]
        key_words = x.take_along_dim(order[..., None], 1) * key_mask.gather(1, order)[..., None]
        padding = (0, max(0, max(WINDOWS) - order.shape[1]))
        key_words = functional.pad(key_words.transpose(1, 2), padding)
        features = []
        for size, convolution in zip(WINDOWS, self.convolutions, strict=True):
            outputs = convolution(key_words)
            window_starts = torch.arange(outputs.shape[-1], device=x.device)
            padding_mask = window_starts > (key_counts - size).clamp(min=0)
            outputs = outputs.masked_fill(padding_mask[:, None], MASKED_SCORE)
            features.append(outputs.amax(-1).relu())
        return torch.cat(features, -1)

    def _apply_dropout(self, x: Tensor, rate: float) -> Tensor:
        return functional.dropout(x, rate, self.training)
