"""Exports a model directory, either with a bundled encoder or with quantized layers."""

from dataclasses import replace
from pathlib import Path

from data_pipelines.errors import UserError
from relax.backends.jax.loading import LoadedModel
from relax.settings import BUNDLED_ENCODER
from relax.storage.model_directory import CARD, CONFIG, ModelWeights, save_embedder, save_model
from relax.storage.staging import stage_directory

_BUNDLED_NOTE = "This export bundles the embedder's weights in `encoder/`, so it loads offline."
_COMPACT_NOTE = "This export's tuned layers are quantized. The scores above predate quantization."


def export_model(source: LoadedModel, output_directory: Path, is_compact: bool) -> None:
    """Writes `source` to `output_directory`. config.json, which marks it complete, is last.

    Raises:
        UserError: the directory is not empty, or `is_compact` is set and no layer is tuned.
    """
    predictor, backend, spec, source_directory = source
    if is_compact and not spec.embedder.tuned_layers:
        raise UserError("--compact quantizes tuned layers, but embedder.tuned_layers is 0.")
    if not is_compact:
        spec = replace(spec, embedder=replace(spec.embedder, name=BUNDLED_ENCODER))
    with stage_directory(output_directory, commit_file=CONFIG) as staging_directory:
        pretrained = backend.embedder.load_initial_params([]) if is_compact else None
        weights = ModelWeights(backend.params, predictor.calibration)
        save_embedder(staging_directory, spec, backend.embedder.list_files())
        save_model(staging_directory, spec, weights, pretrained)
        if (card_path := source_directory / CARD).is_file():
            note = _COMPACT_NOTE if is_compact else _BUNDLED_NOTE
            (staging_directory / CARD).write_bytes(card_path.read_bytes() + f"\n{note}\n".encode())
