"""Bounds in Iceberg's binary form, under the default metrics mode, `truncate(16)`."""

import pyarrow as pa

_STRING_LENGTH = 16


def lower_bounds(values: pa.Array) -> list[bytes]:
    if pa.types.is_string(values.type):
        return [text[:_STRING_LENGTH].encode() for text in values.to_pylist()]
    return _serialized(values)


def upper_bounds(values: pa.Array) -> list[bytes]:
    if pa.types.is_string(values.type):
        return [_rounded_up(text).encode() for text in values.to_pylist()]
    return _serialized(values)


def _rounded_up(text: str) -> str:
    if len(text) <= _STRING_LENGTH:
        return text
    last = _STRING_LENGTH - 1
    return text[:last] + chr(ord(text[last]) + 1)


def _serialized(values: pa.Array) -> list[bytes]:
    if pa.types.is_decimal(values.type):
        return [_shortest(int(value.scaleb(values.type.scale))) for value in values.to_pylist()]
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.uint8())
    # Arrow holds the other types in Iceberg's own little-endian form.
    return list(values.view(pa.binary(values.type.byte_width)).to_pylist())


def _shortest(unscaled: int) -> bytes:
    length = max(unscaled, ~unscaled).bit_length() // 8 + 1
    return unscaled.to_bytes(length, "big", signed=True)
