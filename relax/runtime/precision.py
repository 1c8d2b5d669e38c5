"""The dtype and kernel choice of matrix products, which every layer takes as an argument."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Precision:
    """The defaults trace a portable graph. `hardware.resolve_precision` tunes them to the host.

    Attributes:
        dtype: `float32` or `bfloat16`, for the operands of large products.
        use_cpu_kernels: Adds the transposes and barriers that select XLA's fast CPU kernels.
        row_multiple: With CPU kernels, small products are padded to a multiple of this many rows.
    """

    dtype: str = "float32"
    use_cpu_kernels: bool = False
    row_multiple: int = 1
