"""The checksum of a pytree, as checkpoints and run manifests store it."""

import zlib
from typing import Any

import jax
import numpy as np

from data_pipelines.filesystem.hashing import hash_values


def compute_checksum(tree: Any) -> str:
    """Returns a SHA-256 digest of the CRC-32 of each leaf, in pytree order."""
    return hash_values([zlib.crc32(np.asarray(leaf).tobytes()) for leaf in jax.tree.leaves(tree)])
