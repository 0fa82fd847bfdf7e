"""Traces a Python function once, and replays it in C++."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ParamSpec, TypeVar, overload

from pullback import _core
from pullback._core import InputError, Tensor, Variable
from pullback._operands import Weak, as_tensor, tensor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# How values are nested, without their tensors: the kind of value, and what else is needed to build it again.
_Nesting = tuple[Any, ...]
_MOST_NESTINGS = 16


class _Identity:
    """Compares variables by which they are, where == would compare their elements."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.variable is other.variable

    def __hash__(self) -> int:
        return id(self.variable)


def _take_apart(value: Any, tensors: list[Tensor], keeps_variables: bool) -> _Nesting:
    if isinstance(value, Tensor | float):
        tensors.append(as_tensor(value))
        return (Weak if isinstance(value, Weak | float) else Tensor,)
    if isinstance(value, tuple | list):
        return type(value), *(_take_apart(each, tensors, keeps_variables) for each in value)
    if isinstance(value, dict):
        return dict, tuple(value), _take_apart(list(value.values()), tensors, keeps_variables)
    if value is None or isinstance(value, int | str):
        return Hashable, type(value), value
    if isinstance(value, Variable) and keeps_variables:
        return Variable, _Identity(value)
    try:
        tensors.append(tensor(value))
    except TypeError:
        raise TypeError(
            "a compiled function takes and returns tensors, arrays, numbers and strings, and tuples, lists "
            f"and dicts of them, but not a {type(value).__name__}"
        ) from None
    return (Tensor,)


def _put_together(nesting: _Nesting, tensors: Iterator[Tensor]) -> Any:
    kind, *parts = nesting
    if kind is Tensor:
        return next(tensors)
    if kind is Weak:
        return Weak(next(tensors))
    if kind is dict:
        return dict(zip(parts[0], _put_together(parts[1], tensors), strict=True))
    if kind is Hashable:
        return parts[1]
    if kind is Variable:
        return parts[0].variable
    items = [_put_together(part, tensors) for part in parts]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


class _Compiled:
    """A function, for arguments that are nested in one way."""

    def __init__(self, function: Callable[..., Any], arguments: _Nesting) -> None:
        self._function, self._arguments = function, arguments
        self._results: list[_Nesting] = []
        self._plans = _core.Plans()

    def __call__(self, tensors: list[Tensor], threads: int) -> Any:
        results, number = self._plans.call(self._trace, tensors, threads)
        return _put_together(self._results[number], iter(results))

    def _trace(self, placeholders: list[Tensor]) -> tuple[list[Tensor], int]:
        args, kwargs = _put_together(self._arguments, iter(placeholders))
        tensors: list[Tensor] = []
        nesting = _take_apart(self._function(*args, **kwargs), tensors, keeps_variables=False)
        if nesting not in self._results:
            self._results.append(nesting)
        return tensors, self._results.index(nesting)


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

    Arguments and results may be nested in tuples, lists and dicts. Arrays and floats become tensors, whose
    shapes and types make the signature, as do the values of ints, bools and strings. `fn` may draw random
    numbers, read and assign variables, and call `grad` with respect to any float argument. Everything else
    that it uses is frozen when it is traced, so keep what changes in a `Variable`.

    Results have no history. If an argument requires gradients they need one, so `fn` simply runs.

    A large plan is shared among `threads`, by default one for each core. That changes no result. As a
    decorator, write `@compile(threads=1)`.
    """
    if fn is None:
        return functools.partial(compile, threads=threads)
    count = _core.usable_cores() if threads is None else threads
    if count < 1:
        raise InputError(f"threads must be at least 1, not {count}")
    compiled_for = functools.lru_cache(_MOST_NESTINGS)(functools.partial(_Compiled, fn))
    lock = threading.RLock()  # A plan owns its memory, and runs without the GIL.

    @functools.wraps(fn)
    def replay(*args: Any, **kwargs: Any) -> Any:
        tensors: list[Tensor] = []
        nesting = _take_apart((args, kwargs), tensors, keeps_variables=True)
        with lock:
            return compiled_for(nesting)(tensors, count)

    return replay
