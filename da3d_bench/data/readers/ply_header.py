"""The header of a PLY file."""

from dataclasses import dataclass, field

import numpy as np

from da3d_bench.data.readers.records import header_lines, whole_number
from da3d_bench.data.readers.scan import Source, damaged, excerpt

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: code
    for code, names in {
        "i1": "char int8",
        "u1": "uchar uint8 bool",
        "i2": "short int16",
        "u2": "ushort uint16",
        "i4": "int int32",
        "u4": "uint uint32",
        "i8": "int64",
        "u8": "uint64",
        "f2": "half float16",
        "f4": "float float32",
        "f8": "double float64",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Property:
    name: str
    kind: np.dtype
    length: np.dtype | None = None
    """For a list, the type of the count that precedes its items."""


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length is not None for item in self.properties)

    @property
    def least_size(self) -> int:
        """The bytes of a binary record whose lists are empty."""
        return sum((p.kind if p.length is None else p.length).itemsize for p in self.properties)

    @property
    def things(self) -> str:
        return {"vertex": "points", "face": "faces"}.get(self.name, f"{excerpt(self.name)} records")


@dataclass(frozen=True)
class Header:
    is_text: bool
    elements: list[Element]
    lines: int


def read_header(source: Source) -> Header:
    lines = header_lines(source, "PLY")
    if [word.lower() for word in next(lines)] != ["ply"]:
        raise damaged("it does not start with `ply`, so it is not a PLY file")
    order, number = "", 1
    elements: list[Element] = []
    while (words := [word.lower() for word in next(lines)]) != ["end_header"]:
        number += 1
        match words:
            case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if order:
                elements.append(Element(name, whole_number(count)))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                types = (np.dtype(order + _TYPES[text]) for text in (kind, length))
                elements[-1].properties.append(Property(name, *types))
            case ["property", kind, *name_parts] if elements and kind in _TYPES and name_parts:
                item = Property(" ".join(name_parts), np.dtype(order + _TYPES[kind]))
                elements[-1].properties.append(item)
            case ["format" | "element" | "property", *_]:
                raise damaged(f"its header's line {excerpt(' '.join(words))} is not valid PLY")
    return Header(order == "=", elements, number + 1)
