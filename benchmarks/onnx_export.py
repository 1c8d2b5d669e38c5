"""Exports the fine-tuned peer to ONNX, with fused operators and int8 weights."""

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from benchmarks.fine_tuned import FineTunedPeer
from benchmarks.marked_text import MarkedBatch
from benchmarks.quantized import QUANTIZED_FILE


def export_quantized(peer: FineTunedPeer) -> None:
    """Writes `QUANTIZED_FILE` to `peer.directory`, unless that file exists."""
    output_path = peer.directory / QUANTIZED_FILE
    if output_path.exists():
        return
    temporary_path = peer.directory / "float.onnx"
    ids = torch.full((2, 8), 5)
    mask = torch.ones(2, 8).tril(4).long()
    token_axes = {0: "sentences", 1: "tokens"}
    torch.onnx.export(
        peer.network.eval(),
        (ids, mask, ids[:, :2]),
        temporary_path,
        input_names=list(MarkedBatch._fields),
        dynamic_axes={"ids": token_axes, "mask": token_axes, "markers": {0: "sentences"}},
        dynamo=False,
    )
    config = peer.network.encoder.config
    fused = optimize_model(
        str(temporary_path), "bert", config.num_attention_heads, config.hidden_size
    )
    # Without VNNI, integer products over the full range overflow, which reduces accuracy.
    has_vnni = any(map(torch.cpu.get_capabilities().get, ("avx_vnni", "avx512_vnni")))
    quantize_dynamic(
        fused.model,
        output_path,
        per_channel=True,
        reduce_range=not has_vnni,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    temporary_path.unlink()
