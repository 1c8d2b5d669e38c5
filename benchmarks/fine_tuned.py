"""The alternative to relax: a transformer with entity markers, fully fine-tuned in PyTorch."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

from benchmarks.batching import shuffle_batches
from benchmarks.marked_text import LABELS_FILE, MarkedBatch, MarkedTextPipeline
from benchmarks.torch_peer import compile_for_prediction
from data_pipelines.schema.records import Record
from relax.evaluation.alignment import align_predictions, score_aligned

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

_TRAINING_BATCH_SIZE = 32
_PREDICTION_BATCH_SIZE = 32 if DEVICE == "cpu" else 256
_LEARNING_RATE = 5e-5
_WARM_UP_FRACTION = 0.1
_WEIGHTS_FILE = "weights.pt"

type LabelPredictor = Callable[[Sequence[Record]], list[str]]


class Classifier(nn.Module):
    """Zhou and Chen's (2022) classifier: a dense layer over the two opening markers."""

    def __init__(self, encoder: nn.Module, label_count: int) -> None:
        super().__init__()
        self.encoder = encoder
        width = encoder.config.hidden_size
        self.head = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, label_count)
        )

    def forward(self, ids: Tensor, mask: Tensor, markers: Tensor) -> Tensor:
        """Returns scores `[sentences, labels]` for the fields of a `MarkedBatch`."""
        states = self.encoder(ids, mask).last_hidden_state
        markers = markers[..., None].expand(-1, -1, states.shape[-1])
        return self.head(states.gather(1, markers).flatten(1))


class FineTunedPeer:
    """`directory` holds the weights, the tokenizer and the labels. `dtype` is a dtype's name."""

    def __init__(self, directory: Path, encoder: nn.Module, dtype: str) -> None:
        self.directory = directory
        self._pipeline = MarkedTextPipeline(directory)
        self.network = Classifier(encoder, len(self._pipeline.labels)).to(DEVICE)
        self._dtype = getattr(torch, dtype)

    @classmethod
    def from_pretrained(
        cls, directory: Path, encoder_name: str, labels: Sequence[str], dtype: str
    ) -> Self:
        """Returns a peer with a random head, and writes all but its weights to `directory`."""
        logging.set_verbosity_error()
        AutoTokenizer.from_pretrained(encoder_name).save_pretrained(directory)
        (directory / LABELS_FILE).write_text("\n".join(labels), "utf-8")
        # Dropout on the attention weights would disable the fused kernel.
        encoder = AutoModel.from_pretrained(
            encoder_name, add_pooling_layer=False, attention_probs_dropout_prob=0.0
        )
        encoder.config.save_pretrained(directory)
        return cls(directory, encoder, dtype)

    @classmethod
    def from_directory(cls, directory: Path, dtype: str) -> Self:
        """Returns the trained peer that is stored in `directory`."""
        config = AutoConfig.from_pretrained(directory)
        peer = cls(directory, AutoModel.from_config(config, add_pooling_layer=False), dtype)
        peer.load_weights()
        return peer

    def save_weights(self) -> None:
        """Writes the network's weights to `directory`."""
        torch.save(self.network.state_dict(), self.directory / _WEIGHTS_FILE)

    def load_weights(self) -> None:
        """Restores the weights that `save_weights` wrote."""
        self.network.load_state_dict(torch.load(self.directory / _WEIGHTS_FILE))

    def build_predictor(self, is_compiled: bool = False) -> LabelPredictor:
        """Returns a predictor with a copy of the current weights, cast to the peer's dtype."""
        network = deepcopy(self.network).to(self._dtype).eval()
        if is_compiled:
            compile_for_prediction(network)

        @torch.inference_mode()
        def compute_scores(batch: MarkedBatch) -> np.ndarray:
            return network(*map(_copy_to_device, batch)).float().cpu().numpy()

        return partial(
            self._pipeline.predict_labels,
            compute_scores=compute_scores,
            batch_size=_PREDICTION_BATCH_SIZE,
        )

    def train_epochs(self, records: Sequence[Record], epoch_count: int, seed: int) -> Iterator[int]:
        """Trains, and yields the epoch's number, from 1, after each epoch."""
        step_count = epoch_count * math.ceil(len(records) / _TRAINING_BATCH_SIZE)
        optimizer = torch.optim.AdamW(self.network.parameters(), _LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, partial(_compute_rate_factor, step_count)
        )
        pipeline, rng = self._pipeline, np.random.default_rng(seed)
        examples = pipeline.encode_records(records)
        lengths = [len(example.ids) for example in examples]
        labels = np.array([pipeline.labels.index(record.get_gold_label()) for record in records])
        for epoch in range(1, epoch_count + 1):
            self.network.train()
            for indices in shuffle_batches(lengths, _TRAINING_BATCH_SIZE, rng):
                batch = pipeline.collate_examples([examples[index] for index in indices])
                with torch.autocast(DEVICE, torch.bfloat16, self._dtype == torch.bfloat16):
                    scores = self.network(*map(_copy_to_device, batch))
                loss = nn.functional.cross_entropy(scores.float(), _copy_to_device(labels[indices]))
                loss.backward()
                nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            yield epoch


def compute_metrics(records: Sequence[Record], predicted_labels: Sequence[str]) -> dict[str, float]:
    """Returns the official metrics of `predicted_labels` against the labels of `records`."""
    return score_aligned(align_predictions(zip(records, predicted_labels, strict=True))).metrics()


def train_and_evaluate(
    peer: FineTunedPeer, splits: Mapping[str, Sequence[Record]], epoch_count: int, seed: int
) -> dict[str, Any]:
    """Trains `peer`, and keeps the weights of the epoch with the best dev macro F1.

    Returns that epoch's `dev` and `test` metrics, and the `seconds` to reach it and score test.
    """

    def evaluate_split(name: str) -> dict[str, float]:
        return compute_metrics(splits[name], peer.build_predictor()(splits[name]))

    start_time = time.perf_counter()
    best_metrics, training_seconds = {"macro_f1": -math.inf}, 0.0
    for epoch in peer.train_epochs(splits["train"], epoch_count, seed):
        metrics = evaluate_split("dev")
        if metrics["macro_f1"] > best_metrics["macro_f1"]:
            peer.save_weights()
            best_metrics, training_seconds = metrics, time.perf_counter() - start_time
        elapsed = time.perf_counter() - start_time
        print(
            f"PyTorch, epoch {epoch}: dev {metrics['macro_f1']:.2f} after {elapsed:.0f} s",
            flush=True,
        )
    peer.load_weights()
    start_time = time.perf_counter()
    test_metrics = evaluate_split("test")
    seconds = training_seconds + time.perf_counter() - start_time
    return {"seconds": seconds, "dev": best_metrics, "test": test_metrics}


def _compute_rate_factor(step_count: int, step: int) -> float:
    """Returns the learning rate's factor: a linear warm-up, then a linear decay to zero."""
    warm_up = (step + 1) / (_WARM_UP_FRACTION * step_count)
    decay = (1 - step / step_count) / (1 - _WARM_UP_FRACTION)
    return min(warm_up, decay)


def _copy_to_device(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(DEVICE, non_blocking=True)
