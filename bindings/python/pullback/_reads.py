"""Finds the names that a function's code reads."""

import collections
import dataclasses
import dis
import functools
import types
from typing import Any


@dataclasses.dataclass
class Reads:
    globals: set[str] = dataclasses.field(default_factory=set)
    cells: set[str] = dataclasses.field(default_factory=set)
    attributes: set[str] = dataclasses.field(default_factory=set)
    modules: set[str] = dataclasses.field(default_factory=set)


_KINDS = {
    "LOAD_GLOBAL": "globals", "LOAD_NAME": "globals", "LOAD_FROM_DICT_OR_GLOBALS": "globals",
    "LOAD_DEREF": "cells", "LOAD_CLASSDEREF": "cells", "LOAD_FROM_DICT_OR_DEREF": "cells",
    "LOAD_ATTR": "attributes", "LOAD_METHOD": "attributes", "LOAD_SUPER_ATTR": "attributes",
    "IMPORT_FROM": "attributes", "IMPORT_NAME": "modules",
}  # fmt: skip


@functools.lru_cache(4096)
def reads_of(code: types.CodeType) -> Reads:
    """With those of its inner functions, but not what it only writes to: `calls += 1`, `log.append(x)`."""
    instructions = list(dis.get_instructions(code))
    # What is loaded on the way to a target begins where the target does in the source, and ends within it.
    targets: dict[Any, list[Any]] = collections.defaultdict(list)
    for each in instructions:
        is_write = each.opname.startswith("STORE_") or (each.opname in _KINDS and each.argval == "append")
        if is_write and (span := each.positions) and span.col_offset is not None:
            targets[span.lineno, span.col_offset].append((span.end_lineno, span.end_col_offset))

    reads = Reads()
    for each in instructions:
        span = each.positions or dis.Positions()
        ends = targets.get((span.lineno, span.col_offset), ()) if each.opname.startswith("LOAD_") else ()
        if each.opname in _KINDS and not any((span.end_lineno, span.end_col_offset) <= end for end in ends):
            getattr(reads, _KINDS[each.opname]).add(each.argval)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            for kind, names in vars(reads_of(constant)).items():
                getattr(reads, kind).update(names)
    return reads
