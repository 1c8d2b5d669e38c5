"""The PyTorch baseline: the same encoder, head, loss, optimizer and weight average as relax."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import jax
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, logging

from benchmarks.batching import batch_by_length
from benchmarks.torch_malnet import MASKED_SCORE, TorchMalnet
from data_pipelines.batching.batch import (
    Batch,
    BatchShape,
    Features,
    collate_batch,
    get_example_sizes,
)
from data_pipelines.features.embedded import EmbeddedExample
from data_pipelines.features.examples import Example
from relax.settings import Settings

_PREDICTION_BATCH_SIZE = 32


def compile_for_prediction(network: nn.Module) -> None:
    """Compiles `network` in place, for dynamic batch shapes, with the weights as constants."""
    network.compile(dynamic=True, options={"freezing": True})


def convert_to_tensors(batch: Batch, device: str = "cpu") -> Batch:
    """Returns `batch` with each NumPy array as a PyTorch tensor on `device`."""
    return jax.tree.map(partial(torch.as_tensor, device=device), batch)


class TorchTrainer:
    """Trains the head and the encoder's `tuned_layers`, which may be empty.

    `settings.precision` must be a dtype, not `auto`.
    """

    def __init__(
        self,
        settings: Settings,
        width: int,
        label_count: int,
        tuned_layers: nn.ModuleList,
        device: str = "cpu",
    ) -> None:
        self._settings, self._tuned_layers = settings, tuned_layers
        self.head = TorchMalnet(settings.head, width, label_count).to(device)
        self._autocast = torch.autocast(device, torch.bfloat16, settings.precision == "bfloat16")
        options = settings.optimizer
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adadelta(
                self.head.parameters(), options.learning_rate, weight_decay=2 * options.l2
            )
        ]
        if len(tuned_layers):
            rate = options.encoder_learning_rate
            self._optimizers.append(torch.optim.AdamW(tuned_layers.parameters(), rate, fused=True))
        self._parameters: list[Tensor] = [*self.head.parameters(), *tuned_layers.parameters()]
        self._average = [parameter.detach().clone() for parameter in self._parameters]

    def run_step(self, batch: Batch) -> Tensor:
        """Updates the parameters and their moving average, and returns the mean ranking loss."""
        self.head.train()
        self._tuned_layers.train()
        options = self._settings.loss
        tokens = self._apply_tuned_layers(batch.features)
        scores = self.compute_scores(tokens, batch.features).float()
        labels = batch.targets.labels.long()
        gold_violation = options.true_margin - scores.gather(1, labels)[:, 0]
        wrong_violation = options.wrong_margin + scores.scatter(1, labels, MASKED_SCORE).amax(-1)
        violations = torch.stack([gold_violation, wrong_violation])
        loss = functional.softplus(options.scale * violations).sum(0).mean()
        loss.backward()
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            weight = 1 - self._settings.optimizer.average_decay
            torch._foreach_lerp_(self._average, self._parameters, weight)
        return loss.detach()

    def compute_scores(self, tokens: Tensor, features: Features) -> Tensor:
        """Returns `[sentences, labels]` for `tokens` of shape `[sentences, tokens, width]`."""
        ranges = features.word_token_ranges
        indices = torch.arange(tokens.shape[1], device=tokens.device)
        token_mask = (ranges[..., :1] <= indices) & (indices < ranges[..., 1:])
        spans = features.entities.take_along_dim(features.pairs[:, 0, :, None].long(), 1)
        with self._autocast:
            words = (token_mask / token_mask.sum(-1, keepdim=True).clamp(min=1)) @ tokens
            return self.head(words, features.word_counts, spans, features.may_be_key)

    def _apply_tuned_layers(self, features: Features) -> Tensor:
        outputs = [features.vectors.float()]
        if not len(self._tuned_layers):
            return outputs[0]
        attention_mask = torch.arange(outputs[0].shape[1]) < features.token_counts[:, None]
        with self._autocast:
            for layer in self._tuned_layers:
                outputs.append(layer(outputs[-1], attention_mask[:, None, None]))
        return torch.stack(outputs[1:]).mean(0)


class TorchPeer:
    """Runs on the CPU. Batches are sorted by length, and each is padded to its longest sentence."""

    def __init__(self, encoder_directory: Path, settings: Settings, label_count: int) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._settings = settings
        self._encoder = AutoModel.from_pretrained(
            encoder_directory, add_pooling_layer=False, attention_probs_dropout_prob=0.0
        )
        layers = self._encoder.encoder.layer
        tuned_layers = deepcopy(layers[len(layers) - settings.embedder.tuned_layers :])
        self._encoder.to(getattr(torch, settings.precision)).eval()
        compile_for_prediction(self._encoder)
        width = self._encoder.config.hidden_size
        self._trainer = TorchTrainer(settings, width, label_count, tuned_layers)

    @torch.inference_mode()
    def encode_examples(self, examples: Sequence[Example]) -> Tensor:
        """Returns the head's input, `[sentences, tokens, width]`."""
        token_ids = [torch.from_numpy(example.tokens.ids).long() for example in examples]
        pad_id = self._encoder.config.pad_token_id
        padded = nn.utils.rnn.pad_sequence(token_ids, batch_first=True, padding_value=pad_id)
        states = self._encoder(padded, padded != pad_id, output_hidden_states=True).hidden_states
        return torch.stack(states[1:][-self._settings.embedder.mean_layers :]).mean(0).float()

    @torch.inference_mode()
    def predict_labels(self, examples: Sequence[Example]) -> list[int]:
        """Returns the label index of each example's first pair."""
        self._trainer.head.eval()
        predicted_labels = np.zeros(len(examples), int)
        lengths = [len(example.tokens.ids) for example in examples]
        for indices in batch_by_length(lengths, _PREDICTION_BATCH_SIZE):
            # The vectors have width 0, since the encoder's output is passed separately.
            batch = _collate_tensors(
                [(examples[i], np.empty((lengths[i], 0), np.float16)) for i in indices]
            )
            tokens = self.encode_examples([examples[i] for i in indices])
            scores = self._trainer.compute_scores(tokens, batch.features)
            predicted_labels[indices] = scores.argmax(-1).numpy()
        return predicted_labels.tolist()

    def train_epoch(self, examples: Sequence[EmbeddedExample]) -> None:
        """Runs one training step for each batch of `examples`."""
        runs_on_tokens = self._settings.embedder.tuned_layers > 0
        lengths = [
            len(vectors if runs_on_tokens else example.may_be_key) for example, vectors in examples
        ]
        for indices in batch_by_length(lengths, self._settings.batch_size):
            self._trainer.run_step(_collate_tensors([examples[index] for index in indices]))


def _collate_tensors(examples: Sequence[EmbeddedExample]) -> Batch:
    sizes = get_example_sizes([example for example, _ in examples]).max(axis=0)
    width = examples[0][1].shape[1]
    return convert_to_tensors(collate_batch(examples, BatchShape(len(examples), *sizes), width))
