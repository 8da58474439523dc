"""The numeric variables of MATLAB's level 5 files (`save -v6` and `save -v7`).

`scipy.io.loadmat` trusts the types and sizes in a file, so one wrong byte can crash the interpreter
or ask for gigabytes. Checking those is all there is to reading a matrix, so this module does both.

A file is a 128-byte header, then elements. An element is a type, a length and that many bytes. A
variable is an element, perhaps deflated, that holds elements: flags, shape, name and then values.
"""

import functools
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from savh_jax.data.variables import (
    MAX_COMPRESSION,
    DamageError,
    Variable,
    check_size,
    make_sparse,
    reading,
)

__all__ = ["MAX_VIEWS", "list_matlab"]

MAX_VIEWS = 64
"""A cell array with more entries than this is a list of items, not of views."""

_NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBER_TYPES |= {12: "i8", 13: "u8", 16: "u1"}
_MATRIX, _DEFLATED = 14, 15
_CELL, _STRUCT, _SPARSE, _DOUBLE, _SINGLE, _UINT64, _OPAQUE = 1, 2, 5, 6, 7, 15, 17
_LOGICAL, _COMPLEX = 0x200, 0x800
_HEADER_BYTES, _PEEK_BYTES, _CHUNK_BYTES = 128, 4096, 1 << 22
_ERRORS = (struct.error, zlib.error)


class _Elements:
    """Reads elements from a buffer, one after another."""

    def __init__(self, buffer: memoryview, order: str) -> None:
        self.rest, self.order = buffer, order

    def take(self) -> tuple[int, memoryview]:
        kind, length = struct.unpack_from(f"{self.order}II", self.rest)
        start, end = 8, 8 + length + -length % 8
        if kind >> 16:  # up to four bytes share eight with their type and length
            kind, length, start, end = kind & 0xFFFF, kind >> 16, 4, 8
        if start + length > min(end, len(self.rest)):
            raise DamageError("a part of a variable runs past its end")
        body, self.rest = self.rest[start : start + length], self.rest[end:]
        return kind, body

    def numbers(self, kinds: str = "iuf") -> np.ndarray:
        kind, body = self.take()
        code = _NUMBER_TYPES.get(kind)
        if code is None or code[0] not in kinds or len(body) % int(code[1]):
            raise DamageError(f"a part of a variable has the wrong type, {kind}")
        return np.frombuffer(body, self.order + code)


class _Array(NamedTuple):
    kind: int
    flags: int
    shape: tuple[int, ...]
    name: str
    contents: _Elements


def list_matlab(path: Path) -> list[Variable]:
    """List the numeric and sparse variables, also those one level down in a cell or a struct."""
    size = path.stat().st_size
    variables = []
    with path.open("rb") as file, reading(path, *_ERRORS):
        order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(file.read(_HEADER_BYTES)[-4:])
        if order is None:
            raise ValueError(
                f"{path} is not a MATLAB file of version 5 to 7.3; it may be a failed download, "
                "or need saving again with -v7"
            )
        while (start := file.tell()) < size:
            kind, length = struct.unpack(f"{order}II", file.read(8))
            if kind not in (_MATRIX, _DEFLATED) or start + 8 + length > size:
                raise DamageError(f"the variable at byte {start:,} is incomplete")
            head = file.read(min(length, _PEEK_BYTES))
            if kind == _DEFLATED:
                head = zlib.decompressobj().decompress(head, _PEEK_BYTES)[8:]
            file.seek(start + 8 + length)
            array = _parse(memoryview(head), order)
            load = functools.partial(_load, path, start, order)
            if not array.name:  # MATLAB's own record of the objects in the file
                continue
            if _SPARSE <= array.kind <= _UINT64:
                read = functools.partial(_read, path, load)
                variables.append(Variable(path, array.name, array.shape, read))
            elif array.kind in (_CELL, _STRUCT) and math.prod(array.shape) <= MAX_VIEWS:
                variables += _list_inside(path, load())
    return variables


def _parse(body: memoryview, order: str) -> _Array:
    elements = _Elements(body, order)
    if not body:  # an empty entry of a cell
        return _Array(0, 0, (0, 0), "", elements)
    flags = elements.numbers("iu")
    if len(flags) != 2 or not 1 <= (kind := int(flags[0]) & 0xFF) <= _OPAQUE:
        raise DamageError("a variable is of no known class")
    shape = (0, 0) if kind == _OPAQUE else tuple(elements.numbers("iu").tolist())
    if len(shape) < 2 or min(shape) < 0:
        raise DamageError(f"a variable has the shape {shape[:8]}")
    name = elements.numbers("iu").tobytes().decode("latin-1")
    return _Array(kind, int(flags[0]), shape, name, elements)


def _load(path: Path, start: int, order: str) -> _Array:
    with path.open("rb") as file:
        file.seek(start)
        kind, length = struct.unpack(f"{order}II", file.read(8))
        check_size(path, "a variable", (length,), 1)
        stored = np.fromfile(file, np.uint8, length).data
    return _parse(stored if kind == _MATRIX else _inflate(path, stored, order), order)


def _inflate(path: Path, stored: memoryview, order: str) -> memoryview:
    head = zlib.decompressobj().decompress(stored[:_PEEK_BYTES], 8)
    kind, length = struct.unpack(f"{order}II", head)
    if kind != _MATRIX or length > len(stored) * MAX_COMPRESSION:
        raise DamageError("a variable claims more bytes than the file can hold")
    check_size(path, "a variable", (length,), 1)
    buffer, filled = np.empty(8 + length, np.uint8).data, 0
    stream = zlib.decompressobj()
    step = _CHUNK_BYTES // 64
    for first in range(0, len(stored), step):
        waiting: Any = stored[first : first + step]
        while not stream.eof and (chunk := stream.decompress(waiting, _CHUNK_BYTES)):
            if filled + len(chunk) > len(buffer):
                raise DamageError("a variable is longer than it claims")
            buffer[filled : filled + len(chunk)] = chunk
            filled, waiting = filled + len(chunk), stream.unconsumed_tail
    if not stream.eof:  # the checksum is tested there
        raise DamageError("a compressed variable has no end")
    return buffer[8:filled]


def _list_inside(path: Path, array: _Array) -> Iterator[Variable]:
    count = math.prod(array.shape)
    if array.kind == _CELL:
        keys = [f"{array.name}{{{number}}}" for number in range(1, count + 1)]
    elif count == 1:
        width = max(1, int(array.contents.numbers("iu").sum()))
        names = array.contents.numbers("iu").tobytes().decode("latin-1")
        fields = [names[first : first + width] for first in range(0, len(names), width)]
        keys = [f"{array.name}.{field.partition(chr(0))[0]}" for field in fields]
    else:
        return
    for key in keys:
        kind, body = array.contents.take()
        if kind != _MATRIX:
            raise DamageError(f"{key} is not a variable")
        load = functools.partial(_parse, body, array.contents.order)
        if _SPARSE <= (entry := load()).kind <= _UINT64:
            yield Variable(path, key, entry.shape, functools.partial(_read, path, load))


def _read(path: Path, load: Any, sparse: bool) -> Any:
    with reading(path, *_ERRORS):
        array = load()
        if array.flags & _COMPLEX:
            raise ValueError(f"{path}: {array.name or 'a view'} holds complex numbers")
        if array.kind == _SPARSE:
            indices, offsets = array.contents.numbers("iu"), array.contents.numbers("iu")
            if array.flags & _LOGICAL:  # MATLAB gives these values a wrong type, and all are true
                values = np.ones(len(indices), np.uint8)
            else:
                values = array.contents.numbers()
            return make_sparse(path, "csc", (values, indices, offsets), array.shape)
        # MATLAB stores whole numbers in the narrowest type that holds them. They are left so.
        values = array.contents.numbers("iuf" if array.kind in (_DOUBLE, _SINGLE) else "iu")
        if values.size != math.prod(array.shape):
            raise DamageError(f"a variable of shape {array.shape} has {values.size:,} values")
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        return native.reshape(array.shape, order="F")
