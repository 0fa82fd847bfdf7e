"""Saves all that a user's agent holds, and puts it back into a new one.

What the agent had when it was made is known by its place in a list. Those objects are changed in place, since
compiled functions and optimisers refer to them. Anything later must be plain enough to make again.
Unlike a pickle, the result is only data: restoring it imports nothing, and calls nothing that it names.
"""

import collections
import contextlib
import enum
import inspect
import json
import math
import random
import sys
import types
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np

from pullback._core import Generator, InputError, Mlp, Optimizer, Tensor, Variable

_SEQUENCES = (list, tuple, set, frozenset, collections.deque)
_PLAIN = (
    *_SEQUENCES,
    dict,
    collections.Counter,
    collections.OrderedDict,
    collections.defaultdict,
    types.SimpleNamespace,
)
_FACTORIES = {each.__name__: each for each in (int, float, list, dict, set)}
_UNCHANGING = (type, range, slice, PurePath, np.dtype, Mlp, types.ModuleType)


def _members(value: Any) -> dict[str, Any]:
    return {name: each for name, each in vars(value).items() if name not in getattr(value, "unsaved", ())}


def _is_unchanging(value: Any) -> bool:
    return isinstance(value, _UNCHANGING) or inspect.isroutine(value) or type(value).__module__ == "functools"


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return [*value.values(), getattr(value, "default_factory", None)]
    if isinstance(value, list | tuple | collections.deque):
        return value
    is_opaque = _is_unchanging(value) or isinstance(value, enum.Enum) or not hasattr(value, "__dict__")
    return () if is_opaque else _members(value).values()


class ObjectState:
    """Make it before anything has changed the object. Classes of `own_module` may be made again."""

    def __init__(self, root: Any, own_module: str) -> None:
        self._root, self._own_module = root, own_module
        self._first, self._places = list[Any](), dict[int, int]()
        waiting = [root]
        while waiting:
            value = waiting.pop()
            if id(value) not in self._places and not isinstance(
                value, int | float | str | bytes | np.generic | None
            ):
                self._places[id(value)] = len(self._first)
                self._first.append(value)
                waiting += _parts_of(value)

    def _class(self, name: list[str]) -> Any:
        kind = vars(sys.modules[name[0]])[name[1]]
        is_own = kind.__module__ == self._own_module and "__call__" not in dir(kind)
        if not (
            is_own
            or kind in _PLAIN
            or issubclass(kind, enum.Enum)
            or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
        ):
            raise TypeError(f"it cannot make a {name[1]}")
        return kind

    # A value is saved as itself, or as its kind, where it comes from, and its contents.

    def save(self) -> dict[str, Tensor]:
        self._data, self._numbers = bytearray(), dict[int, tuple[int, Any]]()
        tree = json.dumps([len(self._first), self._write(self._root, "agent")]).encode()
        data, self._data, self._numbers = self._data, bytearray(), {}
        return {"tree": Tensor(np.frombuffer(tree, np.uint8)), "data": Tensor(np.frombuffer(data, np.uint8))}

    def _refusal(self, value: Any, where: str) -> InputError:
        later = "" if id(value) in self._places else " that was made after __init__"
        return InputError(
            f"{where} is a {type(value).__name__}{later}, which a checkpoint cannot hold; if the agent "
            "learns the same without it, name that attribute in a tuple called unsaved"
        )

    def _origin(self, value: Any, where: str) -> Any:
        """Its place among the first, or else its class."""
        if id(value) in self._places and not isinstance(value, tuple | frozenset | enum.Enum):
            return self._places[id(value)]
        name = [type(value).__module__, type(value).__qualname__]
        with contextlib.suppress(LookupError, TypeError):
            if self._class(name) is type(value):
                return name
        raise self._refusal(value, where)

    def _write_array(self, array: Any, where: str) -> list[Any]:
        if array.dtype.kind not in "fiubc":
            raise InputError(f"{where} is an array of {array.dtype}, which a checkpoint cannot hold")
        start = len(self._data)
        self._data += array.tobytes()
        return [array.dtype.str, array.shape, start]

    def _write(self, value: Any, where: str) -> Any:
        if isinstance(value, enum.Enum):
            return ["enum", self._origin(value, where), value.name]
        if isinstance(value, np.generic):
            return ["scalar", None, self._write_array(value, where)]
        if isinstance(value, bytes):
            return ["bytes", None, value.hex()]
        if isinstance(value, int | float | str | None):
            return value
        if id(value) in self._numbers:
            return ["same", None, self._numbers[id(value)][0]]
        self._numbers[id(value)] = len(self._numbers), value
        return self._write_object(value, self._places.get(id(value)), where)

    def _write_object(self, value: Any, place: int | None, where: str) -> list[Any]:
        match value:
            case np.ndarray():
                return ["array", place, self._write_array(value, where)]
            case Tensor():
                return ["tensor", None, self._write_array(value.numpy(), where)]
            case Variable():
                return ["variables", self._origin(value, where), [self._write_array(value.numpy(), where)]]
            case Optimizer() | Generator():
                return [
                    "variables",
                    self._origin(value, where),
                    [self._write_array(each.numpy(), where) for each in _variables_of(value)],
                ]
            case np.random.Generator() if place is not None or isinstance(
                value.bit_generator, np.random.PCG64
            ):
                return ["stream", place, self._write(value.bit_generator.state, where)]
            case random.Random():
                return ["random", place, self._write(value.getstate(), where)]
            case dict():
                factory = getattr(value, "default_factory", None)
                maker = (
                    factory.__name__
                    if factory and factory in _FACTORIES.values()
                    else self._write(factory, where)
                )
                pairs = [
                    [self._write(key, where), self._write(each, f"{where}[{key!r}]")]
                    for key, each in value.items()
                ]
                return ["dict", self._origin(value, where), [maker, pairs]]
            case list() | tuple() | set() | frozenset() | collections.deque():
                items = [self._write(each, f"an item of {where}") for each in value]
                return ["items", self._origin(value, where), [getattr(value, "maxlen", None), items]]
            case types.MethodType() if place is None and type(value.__self__).__module__ == self._own_module:
                return ["method", None, [self._write(value.__self__, where), value.__name__]]
        if _is_unchanging(value) and place is not None:
            return ["kept", place, None]
        if (
            _is_unchanging(value)
            or not hasattr(value, "__dict__")
            or type(value).__module__.partition(".")[0] in ("_io", "torch")
        ):
            raise self._refusal(value, where)
        origin = self._origin(value, where)
        return [
            "object",
            origin,
            {name: self._write(each, f"{where}.{name}") for name, each in _members(value).items()},
        ]

    def restore(self, saved: dict[str, Tensor]) -> None:
        try:
            self._stored, self._made = saved["data"].numpy(), list[Any]()
            count, tree = json.loads(saved["tree"].numpy().tobytes())
            if count != len(self._first):
                raise ValueError(f"it was made with {count} objects, and now with {len(self._first)}")
            self._read(tree)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the checkpoint does not fit this agent: {error!s:.300}") from None
        finally:
            self._stored, self._made = np.zeros(0), []

    def _read_array(self, fields: list[Any]) -> Any:
        dtype, shape, start = fields
        return np.frombuffer(self._stored, dtype, math.prod(shape), start).reshape(shape).copy()

    def _read(self, saved: Any) -> Any:
        match saved:
            case ["enum", name, member]:
                return self._class(name).__members__[member]
            case ["scalar", _, fields]:
                return self._read_array(fields)[()]
            case ["bytes", _, digits]:
                return bytes.fromhex(digits)
            case ["same", _, number]:
                return self._made[number]
            case [kind, origin, contents]:
                number = len(self._made)
                self._made.append(
                    self._first[origin]
                    if isinstance(origin, int)
                    else origin and self._blank(origin, contents)
                )
                self._made[number] = self._filled(kind, self._made[number], contents)
                return self._made[number]
        return saved

    def _blank(self, name: list[str], contents: Any) -> Any:
        kind = self._class(name)
        if kind is collections.deque:
            return kind(maxlen=contents[0])
        return (
            kind()
            if kind in _PLAIN
            else next(base for base in kind.__mro__ if base in (*_PLAIN, object)).__new__(kind)
        )

    def _filled(self, kind: str, value: Any, contents: Any) -> Any:
        match kind:
            case "array" if value is None:
                return self._read_array(contents)
            case "array" if value.flags.writeable:
                value[...] = self._read_array(contents)
            case "tensor":
                return Tensor(self._read_array(contents))
            case "variables":
                for variable, fields in zip(_variables_of(value), contents, strict=True):
                    variable.assign(Tensor(self._read_array(fields)).to(variable.device))
            case "stream":
                value = value or np.random.default_rng()
                value.bit_generator.state = self._read(contents)
            case "random":
                value = value or random.Random()
                value.setstate(self._read(contents))
            case "method":
                owner = self._read(contents[0])
                if type(owner).__module__ != self._own_module:
                    raise TypeError("it cannot take a method of another module")
                return types.MethodType(getattr(type(owner), contents[1]), owner)
            case "dict":
                factory = _FACTORIES[contents[0]] if isinstance(contents[0], str) else self._read(contents[0])
                if isinstance(value, collections.defaultdict):
                    value.default_factory = factory
                pairs = {self._read(key): self._read(each) for key, each in contents[1]}
                value.clear()
                value.update(pairs)
            case "items":
                items = [self._read(each) for each in contents[1]]
                if isinstance(value, tuple | frozenset):
                    return tuple.__new__(type(value), items) if isinstance(value, tuple) else frozenset(items)
                value.clear()
                (value.update if isinstance(value, set) else value.extend)(items)
            case "object":
                members = {name: self._read(each) for name, each in contents.items()}
                for name in _members(value).keys() - members.keys():
                    del vars(value)[name]
                vars(value).update(members)
        return value


def _variables_of(value: Any) -> list[Variable]:
    if isinstance(value, Optimizer):
        return list(value.state.values())
    return [value.state if isinstance(value, Generator) else value]
