"""Values as compact, self-checking bytes: MessagePack inside zlib."""

import functools
import zlib
from typing import Any

import msgspec
import numpy as np

from edgewise_shared.errors import EdgewiseError

MAX_UNPACKED_BYTES = 64 << 20
_ARRAY_TYPES = {"|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8"}


class DamagedRecord(EdgewiseError):
    """Bytes that `pack` did not make."""


def pack(value: object, *, numeric: bool = False, compress: bool = True) -> bytes:
    """`numeric` skips the search for repeated text, which is slow and finds nothing in measured numbers."""
    plain = msgspec.msgpack.encode(value, enc_hook=_from_numpy)
    if not compress:
        return zlib.compress(plain, zlib.Z_NO_COMPRESSION)
    tables = 4 if len(plain) < 1024 else zlib.DEF_MEM_LEVEL  # Clearing large ones would take longer than the work.
    compressor = zlib.compressobj(memLevel=tables, strategy=zlib.Z_RLE if numeric else zlib.Z_DEFAULT_STRATEGY)
    return compressor.compress(plain) + compressor.flush()


def unpack[Value](packed: bytes, kind: type[Value]) -> Value:
    try:
        value: Value = _decoder(kind).decode(inflate(packed))  # type: ignore[arg-type, unused-ignore]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedRecord(f"A record is damaged ({error}).") from error
    return value


def inflate(packed: bytes) -> bytes:
    """Undo the compression, which also verifies the checksum."""
    decompressor = zlib.decompressobj()
    try:
        plain = decompressor.decompress(packed, MAX_UNPACKED_BYTES)
    except (zlib.error, TypeError) as error:
        raise DamagedRecord(f"A record is damaged ({error}).") from error
    if not decompressor.eof:
        raise DamagedRecord("A record is damaged (cut short or too large).")
    return plain


@functools.cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_to_array)


def _from_numpy(value: Any) -> Any:
    """An array goes as its type, shape and byte planes: all first bytes, then all second ones, which compress well."""
    if isinstance(value, np.generic):
        return value.item()
    planes = np.ascontiguousarray(value).reshape(-1).view(np.uint8).reshape(-1, value.itemsize).T
    return value.dtype.str, value.shape, planes.tobytes()


def _to_array(_: type, plain: Any) -> Any:
    name, shape, planes = plain
    if name not in _ARRAY_TYPES:
        raise ValueError("unknown array type")
    dtype = np.dtype(name)
    return np.frombuffer(planes, np.uint8).reshape(dtype.itemsize, -1).T.copy().view(dtype).reshape(shape)
