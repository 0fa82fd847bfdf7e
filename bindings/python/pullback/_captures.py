"""Watches what a compiled function reads without being passed it.

It follows the names in the function's code, through closures, globals, attributes and containers, and into
the other functions that it finds there. A call then only compares each place with what it held.
"""

import argparse
import collections
import enum
import functools
import inspect
import io
import logging
import numbers
import operator
import os
import pathlib
import pickle
import queue
import random
import re
import sys
import threading
import time
import types
import weakref
from array import ArrayType
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from pullback._core import Tensor, Variable
from pullback._reads import reads_of

_Place: TypeAlias = Callable[[], Sequence[Any]]

_MOST_VALUES, _MOST_BYTES = 1_000_000, 1 << 28
_MISSING = object()
_ATOMS = (type(None), int, float, complex, str, bytes, np.number, np.bool_, Tensor, Variable, range, np.dtype)
_STREAMS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_GLOBAL_STREAMS = [getattr(each, "__self__") for each in (np.random.random, random.random)]  # noqa: B009
_LIBRARIES = sys.stdlib_module_names | {"numpy", "pullback"}
# Each call of these may give something else, with nothing to show for it.
_UNREPEATABLE = (
    np.random.default_rng, np.random.RandomState, np.random.SeedSequence, np.random.PCG64, random.Random,
    random.SystemRandom, os.urandom, time.time, time.time_ns, time.monotonic, time.perf_counter, open,
    np.load, np.loadtxt,
)  # fmt: skip
_CONSUMED = (Iterator, io.IOBase, queue.Queue, random.SystemRandom)
# Any other object of a library's may hide what it holds, as a ContextVar or a weak reference does.
_TRANSPARENT = (
    tuple, frozenset, list, set, collections.deque, Mapping, type, types.ModuleType, types.SimpleNamespace,
    argparse.Namespace, staticmethod, classmethod, slice, types.EllipsisType, enum.Enum, numbers.Number,
    pathlib.PurePath, logging.Logger, re.Pattern, type(threading.Lock()), type(threading.RLock()),
    types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType,
    types.WrapperDescriptorType, type(inspect.Arguments.args), np.finfo, np.iinfo,
)  # fmt: skip
_READ_EVERY_GLOBAL = frozenset(("globals", "eval", "exec"))
_READ_EVERY_ATTRIBUTE = frozenset(
    ("getattr", "hasattr", "vars", "__dict__", "asdict", "astuple", "attrgetter")
)
_CONSTRUCTORS = frozenset(("__new__", "__init__", "__post_init__"))


def _is_library(module: object) -> bool:
    name = str(module).partition(".")[0]
    # A user's own file may be called config.py or test.py, as some of Python's are.
    file = getattr(sys.modules.get(name), "__file__", None) or os.__file__
    return name in _LIBRARIES and (name not in sys.stdlib_module_names or file.startswith(sys.base_prefix))


def _is_opaque(value: Any) -> bool:
    kind = type(value)
    if kind in weakref.ProxyTypes:
        return True
    if kind is object or isinstance(value, _TRANSPARENT) or hasattr(kind, "cache_info"):
        return False
    home = sys.modules.get(str(getattr(value, "__module__", "numpy")))
    is_function = getattr(home, str(getattr(value, "__name__", "")), None) is value  # Such as np.exp
    return _is_library(kind.__module__) and not (is_function or kind.__module__.startswith("pullback"))


def _is_same(now: Any, before: Any) -> bool:
    is_plain = isinstance(now, int | float | complex | str | bytes | np.generic)
    return now is before or (is_plain and type(now) is type(before) and repr(now) == repr(before))


def _cell_contents(cell: types.CellType) -> tuple[Any]:
    try:
        return (cell.cell_contents,)
    except ValueError:
        return (_MISSING,)


def _is_native_field(member: Any) -> bool:
    """A slot, or a field of an extension's type, whose code cannot be followed."""
    return inspect.isdatadescriptor(member) and not inspect.isfunction(getattr(member, "fget", None))


def _is_frozen(array: Any) -> bool:
    return isinstance(array, bytes | None) or (
        isinstance(array, np.ndarray) and not array.flags.writeable and _is_frozen(array.base)
    )


class Captures:
    """What some functions and objects can reach, as it is now."""

    def __init__(self, *roots: Any, past_obstacles: bool = False) -> None:
        self.obstacle: str | None = None
        """Why a plan could not stand for the function, if there is a reason."""
        self.tests_types = False
        """Whether it asks if something is a float or an array."""
        self._places: list[tuple[_Place, Sequence[Any]]] = []
        self._arrays: list[tuple[Any, tuple[Any, ...], bytes]] = []
        self._values = self._bytes = 0
        self._names: set[str] = set()  # Of attributes
        self._classes: set[type] = set()
        self._seen: dict[int, Any] = {}
        self._owners: list[tuple[Any, set[str]]] = []  # With the attributes that are watched already
        self._streams: list[Any] = list(_GLOBAL_STREAMS)
        self._pending = list(roots)

        def goes_on() -> bool:
            is_small = self._values <= _MOST_VALUES
            return bool(self._pending) and (self.obstacle is None or (past_obstacles and is_small))

        while goes_on():
            while goes_on():
                self._visit(self._pending.pop())
            # Any function that was found may read their attributes.
            for owner, watched in list(self._owners):
                self._watch_attributes(owner, watched)
        self._stream_states = list(map(pickle.dumps, self._streams))
        self._seen, self._owners = {}, []

    @property
    def is_large(self) -> bool:
        return self._values > 1000 or self._bytes > 1 << 17

    def have_changed(self) -> bool:
        for read, before in self._places:
            now = read()
            if len(now) != len(before) or not (
                all(map(operator.is_, now, before)) or all(map(_is_same, now, before))
            ):
                return True
        for source, layout, contents in self._arrays:
            array = np.asarray(source)
            # This compares in place, where tobytes() would copy.
            if (array.shape, array.dtype) != layout or not contents.startswith(
                np.ascontiguousarray(array).data
            ):
                return True
        return False

    def were_drawn_from(self) -> bool:
        return list(map(pickle.dumps, self._streams)) != self._stream_states

    def _watch(self, read: _Place) -> None:
        values = tuple(read())
        self._values += len(values)
        if self._values > _MOST_VALUES:
            self.obstacle = f"it can reach more than {_MOST_VALUES} values"
        self._places.append((read, values))
        self._pending += values

    def _visit(self, value: Any) -> None:
        if isinstance(value, _ATOMS) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, _CONSUMED) or any(value is each for each in _UNREPEATABLE):
            self.obstacle = f"it uses {value!r:.100}"
        elif isinstance(value, _STREAMS):
            self._streams.append(value)
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._pending += value.__self__, value.__func__
        elif isinstance(value, types.BuiltinMethodType | types.MethodWrapperType):
            self._pending.append(value.__self__)
        elif isinstance(value, functools.partial):
            self._pending += value.func, value.args, value.keywords
        elif isinstance(value, property):
            self._pending.append(value.fget)
        elif isinstance(value, functools.cached_property):
            self._pending.append(value.func)
        elif type(value) in (np.ndarray, np.memmap, bytearray, memoryview, ArrayType):
            self._visit_array(value)
        elif _is_opaque(value):
            self.obstacle = f"it uses a {type(value).__name__}, which cannot be watched"
        else:
            if hasattr(type(value), "__array__"):
                self._visit_array(value)
            self._visit_object(value)

    def _visit_function(self, function: types.FunctionType) -> None:
        if _is_library(function.__globals__.get("__name__")):
            self._pending += vars(function).get("__wrapped__"), vars(function).get("registry")
            return
        reads, scope = reads_of(function.__code__), function.__globals__
        if reads.globals & _READ_EVERY_GLOBAL:
            self.obstacle = f"{function.__name__} may read any global"
        self.tests_types |= bool(
            reads.globals & {"isinstance", "type"}
            and (reads.globals | reads.attributes) & {"float", "ndarray"}
        )
        self._names |= reads.attributes | (reads.globals & _READ_EVERY_ATTRIBUTE)
        self._pending += [
            sys.modules.get(part) for name in reads.modules for part in (name, name.split(".")[0])
        ]
        self._pending += (
            function.__defaults__,
            function.__kwdefaults__,
            open if "open" in reads.globals else None,
        )
        self._owners.append((function, set()))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name in reads.cells:
                self._watch(functools.partial(_cell_contents, cell))
        if used := [name for name in reads.globals if name in scope]:
            self._watch(lambda: list(map(scope.get, used)))

    def _visit_array(self, value: Any) -> None:
        try:
            array = np.asarray(value)
        except Exception:
            self.obstacle = f"it uses a {type(value).__name__}, which cannot be watched"
            return
        if array.dtype.kind not in "biufc":
            self._watch(lambda: np.asarray(value).ravel().tolist())
        elif not (array is value and _is_frozen(array)):
            self._bytes += array.nbytes
            if self._bytes > _MOST_BYTES:
                self.obstacle = f"it can reach more than {_MOST_BYTES} bytes of arrays that may change"
            else:
                self._arrays.append((value, (array.shape, array.dtype), array.tobytes()))

    def _visit_object(self, value: Any) -> None:
        if isinstance(value, tuple | frozenset):
            self._pending += value
        elif isinstance(value, Mapping):
            self._watch(lambda: [*value, *value.values()])
        elif isinstance(value, list | set | collections.deque):
            self._watch(lambda: value if isinstance(value, list) else list(value))
        if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
            self._pending.append(getattr(value, "__wrapped__", None))
        if not isinstance(value, type):
            self._owners.append((value, set()))
        for kind in (value if isinstance(value, type) else type(value)).__mro__:
            if not _is_library(kind.__module__):
                self._visit_class(kind, may_be_called=isinstance(value, type))

    def _visit_class(self, kind: type, may_be_called: bool) -> None:
        # Calls, operators and indexing name no attribute.
        special = {name for name in vars(kind) if name.startswith("__") and callable(vars(kind)[name])}
        self._pending += [
            vars(kind)[name] for name in (special if may_be_called else special - _CONSTRUCTORS)
        ]
        if kind not in self._classes:
            self._classes.add(kind)
            self._owners.append((kind, set()))

    def _watch_attributes(self, owner: Any, watched: set[str]) -> None:
        members, kind = getattr(owner, "__dict__", {}), type(owner)
        is_instance = not isinstance(owner, type | types.ModuleType | types.FunctionType)
        reads_all = not self._names.isdisjoint(_READ_EVERY_ATTRIBUTE)
        if is_instance and reads_all and hasattr(owner, "__dict__"):
            self._pending += [] if id(members) in self._seen else [members]
        names = self._names - watched
        if reads_all and not (isinstance(owner, types.ModuleType) and _is_library(owner.__name__)):
            names |= {name for name in dir(owner) if not name.startswith("__")} - watched
        # An instance's new attribute would hide its class's.
        found = [name for name in names if name in members or (is_instance and hasattr(kind, name))]
        watched.update(found)
        if isinstance(owner, types.ModuleType) and _is_library(owner.__name__):
            found_values = map(members.get, found)
            self._pending += [
                each
                for each in found_values
                if isinstance(each, _CONSUMED) or not _is_opaque(each) or inspect.isroutine(each)
            ]
            return
        if found and hasattr(owner, "__dict__"):
            self._watch(lambda: list(map(vars(owner).get, found)))
        if is_instance and not _is_library(kind.__module__):
            native = [name for name in found if _is_native_field(inspect.getattr_static(kind, name, None))]
            if native := [name for name in native if not name.startswith("__")]:
                self._watch(lambda: [getattr(owner, name, None) for name in native])
