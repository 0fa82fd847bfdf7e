"""Traces a Python function once, and replays it in C++."""

import collections
import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from pullback import _core
from pullback._arguments import whole_number
from pullback._captures import Captures
from pullback._core import Error, InputError, Tensor
from pullback._nesting import (
    Nesting,
    has_floats,
    has_stand_ins,
    members_of,
    objects_in,
    put_together,
    take_apart,
)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_NESTINGS = 16


class _NeedsArgumentsError(Exception):
    """A trace did something with an argument that only the original allows."""


class _Version:
    """The function for arguments that are nested in one way, while its captures stay as they are."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.captures: Captures | None = None
        self.results: list[Nesting] = []
        self.trace_seconds = 0.0
        self.costly_calls = 0


def _runs_inline(nesting: Nesting, tensors: list[Tensor]) -> bool:
    """No plan keeps a history. A float argument must still become a tensor, for `grad`."""
    return any(each.requires_grad for each in tensors) and not has_floats(nesting)


class _Compiled:
    def __init__(self, function: Callable[..., Any], threads: int) -> None:
        self._function, self._threads = function, threads
        self._plans = _core.Plans()
        self._numbers = itertools.count()
        self._versions: collections.OrderedDict[Nesting, _Version] = collections.OrderedDict()
        self._is_eager = self._needs_arguments = False
        self._lock = threading.RLock()  # A plan owns its memory, and runs without the GIL.

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors: list[Tensor] = []
        nesting = take_apart((args, kwargs), tensors, are_arguments=True)
        with self._lock:
            try:
                if not (self._needs_arguments or _runs_inline(nesting, tensors)):
                    return self._call(nesting, tensors)
            except _NeedsArgumentsError as error:
                reason = str(error)
            else:
                reason = ""
            result = self._function(*args, **kwargs)
            if reason:
                self._needs_arguments = True
                self._give_up(reason)
        tensors = []
        nesting = take_apart(result, tensors, are_arguments=False)
        return put_together(nesting, iter(tensors))

    def _call(self, nesting: Nesting, tensors: list[Tensor]) -> Any:
        began = time.perf_counter()
        version = self._version_for(nesting)
        checked = time.perf_counter()
        run = functools.partial(self._run, nesting, version)
        results, number = self._plans.call(run, tensors, version.number, self._threads, self._is_eager)
        if version.captures is not None and version.captures.is_large:
            is_costly = checked - began > version.trace_seconds + time.perf_counter() - checked
            version.costly_calls = version.costly_calls + 1 if is_costly else 0
            if version.costly_calls == 3:
                self._give_up("watching what it captures costs more than running it")
        return put_together(version.results[number], iter(results))

    def _version_for(self, nesting: Nesting) -> _Version:
        version = self._versions.pop(nesting, None)
        if version is None or (version.captures is not None and version.captures.have_changed()):
            version = _Version(next(self._numbers))
        self._versions[nesting] = version
        if len(self._versions) > _MOST_NESTINGS:
            self._versions.popitem(last=False)
        return version

    def _give_up(self, reason: str) -> None:
        logging.getLogger("pullback").info("%r will run eagerly, because %s", self._function, reason)
        self._is_eager = True
        self._versions.clear()

    def _run(self, nesting: Nesting, version: _Version, arguments: list[Tensor]) -> tuple[list[Tensor], int]:
        is_watched = _core.is_tracing() and not self._is_eager
        captures = Captures(self._function, *objects_in(nesting)) if is_watched else None
        if captures is not None and captures.tests_types and has_stand_ins(nesting):
            raise _NeedsArgumentsError("it tests for floats or arrays")
        began = time.perf_counter()
        try:
            args, kwargs = put_together(nesting, iter(arguments))
            given = members_of((args, kwargs))
            result = self._function(*args, **kwargs)
        except (TypeError, AttributeError, Error) as error:
            is_misuse = not isinstance(error, Error) or "has no value to read" in str(error)
            if is_misuse and _core.is_tracing() and has_stand_ins(nesting):
                raise _NeedsArgumentsError(
                    f"it treats an argument as an array or a number ({error})"
                ) from error
            raise
        if list(map(id, given)) != list(map(id, members_of((args, kwargs)))):
            if _core.is_tracing():
                raise _NeedsArgumentsError("it changes an argument")
            raise InputError(
                f"{self._function!r} changes an argument, of which it has a copy; return the new value"
            )
        if captures is not None:
            version.captures, version.trace_seconds = captures, time.perf_counter() - began
            self._review(nesting, captures)
        tensors: list[Tensor] = []
        shape = take_apart(result, tensors, are_arguments=False)
        if shape not in version.results:
            version.results.append(shape)
        return tensors, version.results.index(shape)

    def _review(self, nesting: Nesting, captures: Captures) -> None:
        """A plan that cannot stand for later calls still gives this one's result."""
        if captures.obstacle is not None:
            self._give_up(captures.obstacle)
        elif captures.were_drawn_from():
            self._give_up("it draws from NumPy's or Python's random streams, and not from a Generator")
        elif captures.have_changed():
            self._versions.pop(nesting, None)


@overload
def compile(
    fn: Callable[_Arguments, _Result], *, threads: int | None = None
) -> Callable[_Arguments, _Result]: ...
@overload
def compile(
    *, threads: int | None = None
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]: ...
def compile(fn: Callable[..., Any] | None = None, *, threads: int | None = None) -> Callable[..., Any]:
    """Traces `fn` once for each signature, and from then on replays a fixed plan without running Python.

    Arguments and results may be nested in tuples, lists, dicts and dataclasses. Arrays and floats become
    tensors, whose shapes and types make the signature, as does every other argument. `fn` may draw from a
    `Generator`, read and assign variables, and call `grad` with respect to any float argument.

    It is traced again when something that it captures has changed, and simply runs if that happens too often,
    or if it draws from another random stream. So keep what changes in a `Variable`, where it costs nothing.

    Results have no history. If an argument requires gradients they need one, so `fn` simply runs.

    A large plan is shared among `threads`, by default one for each core. That changes no result. As a
    decorator, write `@compile(threads=1)`.
    """
    if fn is None:
        return functools.partial(compile, threads=threads)
    count = _core.usable_cores() if threads is None else whole_number("threads", threads)
    if count < 1:
        raise InputError(f"threads must be at least 1, not {count}")
    compiled = _Compiled(fn, count)

    @functools.wraps(fn)
    def replay(*args: Any, **kwargs: Any) -> Any:
        return compiled(args, kwargs)

    return replay
