"""Encodes strict JSON (RFC 8259), which has no NaN or Infinity."""

import json
from functools import cache


def encode_json(value: object, ensure_ascii: bool = False, indent: int | None = None) -> str:
    """Returns `value` as JSON, with null for each non-finite number."""
    encoder = _get_encoder(ensure_ascii, indent)
    try:
        return encoder.encode(value)
    except ValueError:
        # The round trip is slow, so it runs only for a value with a non-finite number.
        return encoder.encode(json.loads(json.dumps(value), parse_constant=lambda _: None))


@cache
def _get_encoder(ensure_ascii: bool, indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, allow_nan=False, check_circular=False
    )
