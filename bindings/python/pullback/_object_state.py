"""Saves all that a user's agent holds, and puts it back into a new one.

Unlike a pickle, the result is only data: restoring it imports nothing, and calls nothing that it names.
"""

import collections
import dataclasses
import inspect
import json
import random
import sys
from pathlib import PurePath
from typing import Any

import numpy as np

from pullback._core import Generator, InputError, Optimizer, Tensor, Variable

_UNCHANGING = (type, range, slice, bytes, frozenset, PurePath, np.dtype)


def _is_unchanging(value: Any) -> bool:
    is_ours = type(value).__module__.partition(".")[0] in ("pullback", "gymnasium", "functools")
    return is_ours or isinstance(value, _UNCHANGING) or inspect.isroutine(value) or inspect.ismodule(value)


def _class_name(value: Any) -> list[str]:
    return [type(value).__module__, type(value).__qualname__]


class _Writer:
    """A value becomes itself, or a list that begins with its kind."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._seen: dict[int, tuple[int, Any]] = {}

    def _array(self, array: Any, where: str) -> list[Any]:
        if array.dtype.kind not in "fiubc":
            raise InputError(f"{where} is an array of {array.dtype}, which a checkpoint cannot hold")
        start = len(self.data)
        self.data += array.tobytes()
        return [array.dtype.str, array.shape, start]

    def write(self, value: Any, where: str) -> Any:
        if isinstance(value, np.generic):
            return ["scalar", self._array(value, where)]
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) in self._seen:
            return ["same", self._seen[id(value)][0]]
        self._seen[id(value)] = len(self._seen), value
        match value:
            case np.ndarray():
                return ["array", self._array(value, where)]
            case Tensor() | Variable():
                return [type(value).__name__, self._array(value.numpy(), where)]
            case Optimizer() | Generator():
                return ["state", self.write(value.state, where)]
            case np.random.Generator():
                return ["stream", self.write(value.bit_generator.state, where)]
            case random.Random():
                return ["random", self.write(value.getstate(), where)]
            case dict():
                return [
                    "dict",
                    [
                        [self.write(key, where), self.write(each, f"{where}[{key!r}]")]
                        for key, each in value.items()
                    ],
                ]
            case list() | tuple() | collections.deque() | set():
                return [
                    "items",
                    _class_name(value),
                    getattr(value, "maxlen", None),
                    [self.write(each, f"an item of {where}") for each in value],
                ]
        if _is_unchanging(value):
            return ["kept"]
        if not hasattr(value, "__dict__") or type(value).__module__.partition(".")[0] in ("_io", "torch"):
            raise InputError(
                f"{where} is a {type(value).__name__}, which a checkpoint cannot hold; if the agent "
                "learns the same without it, name that attribute in a tuple called unsaved"
            )
        members = {
            name: each for name, each in vars(value).items() if name not in getattr(value, "unsaved", ())
        }
        return [
            "object",
            _class_name(value),
            {name: self.write(each, f"{where}.{name}") for name, each in members.items()},
        ]


class _Reader:
    def __init__(self, data: Any, own_module: str) -> None:
        self._data, self._own_module = data, own_module
        self._seen: list[Any] = []
        self._changed: dict[int, Any] = {}

    def _array(self, fields: list[Any]) -> Any:
        dtype, shape, start = fields
        return np.frombuffer(self._data, dtype, int(np.prod(shape)), start).reshape(shape).copy()

    def _class(self, name: list[str]) -> Any:
        """Only a container, a plain record, or a class from the agent's own module."""
        kind = vars(sys.modules[name[0]])[name[1]]
        is_record = dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
        if not (
            is_record or kind in (list, tuple, set, collections.deque) or kind.__module__ == self._own_module
        ):
            raise TypeError(f"it cannot make a {name[1]}")
        return kind

    def read(self, saved: Any, now: Any) -> Any:
        """What exists already is changed in place, since compiled functions and optimisers refer to it."""
        if not isinstance(saved, list):
            return saved
        if saved[0] == "scalar":
            return self._array(saved[1])[()]
        if saved[0] == "same":
            return self._seen[saved[1]]
        if isinstance(now, np.ndarray | list | dict) and id(now) in self._changed:
            now = None  # As in [zeros] * n, whose items have since parted
        self._changed[id(now)] = now
        place = len(self._seen)
        self._seen.append(now)
        self._seen[place] = self._restored(saved, now)
        return self._seen[place]

    def _restored(self, saved: list[Any], now: Any) -> Any:
        match saved:
            case ["array", fields]:
                array = self._array(fields)
                if (
                    not isinstance(now, np.ndarray)
                    or (now.shape, now.dtype) != (array.shape, array.dtype)
                    or not now.flags.writeable
                ):
                    return array
                now[...] = array
            case ["Tensor", fields]:
                return Tensor(self._array(fields))
            case ["Variable", fields]:
                now.assign(Tensor(self._array(fields)).to(now.device))
            case ["state", state]:
                self.read(state, now.state)
            case ["stream", state]:
                now.bit_generator.state = self.read(state, None)
            case ["random", state]:
                now.setstate(self.read(state, None))
            case ["dict", pairs]:
                now = now if isinstance(now, dict) else {}
                items = [
                    (key := self.read(name, None), self.read(each, now.get(key))) for name, each in pairs
                ]
                now.clear()
                now.update(items)
            case ["items", name, longest, each]:
                return self._items(
                    type(now) if _class_name(now) == name else self._class(name), longest, each, now
                )
            case ["object", name, members]:
                now = now if _class_name(now)[1] == name[1] else object.__new__(self._class(name))
                for member, each in members.items():
                    vars(now)[member] = self.read(each, vars(now).get(member))
        return now

    def _items(self, kind: Any, longest: int | None, saved: list[Any], now: Any) -> Any:
        before = list(now) if isinstance(now, kind) else []
        items = [self.read(each, before[i] if i < len(before) else None) for i, each in enumerate(saved)]
        if issubclass(kind, tuple):
            return tuple.__new__(kind, items)
        if not isinstance(now, kind):
            return kind(items) if longest is None else kind(items, longest)
        now.clear()
        (now.update if isinstance(now, set) else now.extend)(items)
        return now


def save(parts: dict[str, Any]) -> dict[str, Tensor]:
    writer = _Writer()
    tree = json.dumps({name: writer.write(part, name) for name, part in parts.items()}).encode()
    return {
        "tree": Tensor(np.frombuffer(tree, np.uint8)),
        "data": Tensor(np.frombuffer(writer.data, np.uint8)),
    }


def restore(parts: dict[str, Any], saved: dict[str, Tensor]) -> None:
    try:
        reader = _Reader(saved["data"].numpy(), type(parts["agent"]).__module__)
        for name, each in json.loads(saved["tree"].numpy().tobytes()).items():
            reader.read(each, parts[name])
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the checkpoint does not fit this agent: {error!r:.300}") from None
