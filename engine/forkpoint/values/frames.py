"""Reads a pandas DataFrame from the description of its pickle, which is never opened. It needs no pandas.

The layout is pandas' own and may change, so a column that is not understood says so.
"""

import csv
import functools
import io
import struct
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from forkpoint.values import fallback
from forkpoint.values.encoding import Inert
from forkpoint.values.json_text import Literal

UNREAD = Literal("(not read)")

_NUMBERS = {"b1": "?", "f2": "e", "f4": "f", "f8": "d", "M8": "q", "m8": "q"}
_NUMBERS |= {"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"}
_NANOSECONDS = {b"s": 10**9, b"ms": 10**6, b"us": 10**3, b"ns": 1}
_NOT_A_TIME = -(2**63)
_MISSING = Literal("<NA>")
_ODD_LAYOUT = (AttributeError, LookupError, TypeError, ValueError, OverflowError, struct.error)

Cells = Callable[[int], Any]
"""The value at a position of a flat array."""


class Frame(NamedTuple):
    columns: list[Any]
    length: int
    labels: Cells
    cells: list[Cells]
    """One for each column."""


def is_frame(value: Any) -> bool:
    return isinstance(value, Inert) and value.name == "DataFrame" and value.module.startswith("pandas")


def read(value: Any) -> Frame | None:
    if not is_frame(value):
        return None
    return _stored(value.stored.data) if value.stored else _described(value)


@functools.lru_cache(4)
def _stored(data: bytes) -> Frame | None:
    return _described(fallback.inert(data, in_full=True))


def _described(frame: Inert) -> Frame | None:
    try:
        blocks, axes = frame.data["_mgr"].data["from"]
        (width, names), (length, labels) = map(_index, axes)
        cells: dict[int, Cells] = {}
        for block in blocks:
            array, places, _ = block.data["from"]
            for number, place in enumerate(_places(places, width)):
                cells[place] = _column(array, number, length)
        return Frame(
            [*map(names, range(width))], length, _or_unread(labels), [cells[n] for n in range(width)]
        )
    except _ODD_LAYOUT:
        return None


def _or_unread(cells: Cells) -> Cells:
    def cell(position: int) -> Any:
        try:
            return cells(position)
        except _ODD_LAYOUT:
            return UNREAD

    return cell


def _maker(made: Inert) -> str:
    return str(made.data.get("made by", made.name)).rpartition(".")[2]


def _places(places: Inert, width: int) -> list[int]:
    if _maker(places) == "slice":
        return [*range(width)[slice(*places.data["from"])]]
    length, cells = _array(places)
    return [*map(cells, range(length))]


def _index(index: Inert) -> tuple[int, Cells]:
    fields = index.data["from"][1]
    if "start" in fields:
        numbers = range(fields["start"], fields["stop"], fields["step"])
        return len(numbers), numbers.__getitem__
    if "levels" in fields:
        levels = [
            (_index(level)[1], *_array(codes))
            for level, codes in zip(fields["levels"], fields["codes"], strict=True)
        ]
        return levels[0][1], lambda n: tuple(_coded(names, codes(n)) for names, _, codes in levels)
    return _array(fields["data"])


def _coded(names: Cells, code: int) -> Any:
    return _MISSING if code < 0 else names(code)


def _column(array: Inert, number: int, length: int) -> Cells:
    try:
        cells = _array(array)[1]
    except _ODD_LAYOUT:
        return lambda _: UNREAD
    return _or_unread(lambda row: cells(number * length + row))


def _array(array: Inert) -> tuple[int, Cells]:
    """Its size and its cells, row after row."""
    maker, fields = _maker(array), array.data
    if maker == "_reconstruct":
        _, shape, dtype, is_by_column, data = fields["state"]
        return _numpy(data, dtype, shape, is_by_column=is_by_column)
    if maker == "_frombuffer":
        data, dtype, shape, order, *axes = fields["from"]
        return _numpy(_bytes(data), dtype, shape, is_by_column=order == "F" or axes == [[1, 0]])
    if "_pa_array" in fields:
        return _arrow_text(*fields["_pa_array"].data["from"][0])
    if "_mask" in fields:
        (size, cells), (_, masked) = _array(fields["_data"]), _array(fields["_mask"])
        return size, lambda n: _MISSING if masked(n) else cells(n)
    dtype, backing = fields["state"][:2]
    size, cells = _array(backing)
    if "categories" in dtype.data:
        names = _index(dtype.data["categories"])[1]
        return size, lambda n: _coded(names, cells(n))
    if "tz" in dtype.data:
        return size, lambda n: Literal(f"{cells(n)} UTC".replace("NaT UTC", "NaT"))
    if _maker(dtype) not in ("dtype", "StringDtype"):
        raise ValueError(dtype)
    return size, cells


def _bytes(data: Any) -> bytes:
    while isinstance(data, Inert):
        data = data.data.get("from", [b""])[0]
    if not isinstance(data, bytes | bytearray):
        raise TypeError(data)
    return bytes(data)


def _numpy(data: Any, dtype: Inert, shape: list[int], *, is_by_column: bool) -> tuple[int, Cells]:
    height, width = shape if len(shape) == 2 else (1, *shape)
    code, settings = dtype.data["from"][0], dtype.data["state"]

    def cell(position: int) -> Any:
        if code.startswith("O"):
            return data[position]  # Objects are pickled row after row, however they lay.
        if is_by_column:
            position = position % width * height + position // width
        layout = struct.Struct(settings[1].replace("|", "=") + _NUMBERS[code])
        (number,) = layout.unpack_from(data, position * layout.size)
        return _time(number, code, settings[-1][1][0]) if code in ("M8", "m8") else number

    return height * width, cell


def _time(count: int, code: str, unit: bytes) -> Literal:
    if count == _NOT_A_TIME:
        return Literal("NaT")
    microseconds, rest = divmod(count * _NANOSECONDS[unit], 1000)
    span = timedelta(microseconds=microseconds)
    text = str(datetime.fromisoformat("1970-01-01") + span if code == "M8" else span)
    return Literal(f"{text}{'' if span.microseconds else '.000000'}{rest:03}" if rest else text)


def _arrow_text(
    kind: Inert, size: int, _: int, offset: int, buffers: list[Any], *__: Any
) -> tuple[int, Cells]:
    width = {"string": "i", "large_string": "q"}[kind.data["from"][0]]
    present, bounds, text = (b"" if each is None else _bytes(each) for each in buffers)

    def cell(position: int) -> Any:
        position += offset
        if present and not present[position // 8] >> position % 8 & 1:
            return _MISSING
        start, end = struct.unpack_from(f"<2{width}", bounds, position * struct.calcsize(width))
        return text[start:end].decode()

    return size, cell


def as_csv(frame: Frame) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["", *frame.columns])
    writer.writerows([frame.labels(n), *(cells(n) for cells in frame.cells)] for n in range(frame.length))
    return text.getvalue()
