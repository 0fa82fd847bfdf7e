"""Turns what users have into tensors, and gives an operation's operands one type."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pullback import _core
from pullback._core import Tensor, Variable

TensorLike: TypeAlias = Tensor | Variable | ArrayLike

_FLOAT32, _FLOAT64, _INT32, _INT64 = map(np.dtype, ("float32", "float64", "int32", "int64"))


def _held_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest type of the same kind that a tensor can have."""
    if dtype.kind == "b":
        return dtype
    if dtype.kind in "iu":
        return _INT32 if np.can_cast(dtype, _INT32) else _INT64
    if dtype.kind == "f":
        return _FLOAT32 if dtype.itemsize <= _FLOAT32.itemsize else _FLOAT64
    raise TypeError(f"a tensor holds floats, integers or bools, not {dtype}")


def leaves(value: object) -> Iterator[Any]:
    """Whatever is nested in lists and tuples."""
    if isinstance(value, list | tuple):
        for each in value:
            yield from leaves(each)
    else:
        yield value


def _as_array(value: Any) -> NDArray[Any]:
    if any(isinstance(each, Tensor | Variable) for each in leaves(value)):
        raise TypeError("copying a list of tensors would lose their gradients; use stack()")
    only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    _held_as(array.dtype)
    return array


def _from_array(array: NDArray[Any], dtype: np.dtype[Any]) -> Tensor:
    if array.dtype.kind in "iu" and dtype.kind == "i" and not np.can_cast(array.dtype, dtype):
        limits = np.iinfo(dtype)
        if array.size > 0 and not limits.min <= int(array.min()) <= int(array.max()) <= limits.max:
            raise OverflowError(f"these integers do not fit in {dtype}")
    return Tensor(np.asarray(array, dtype, order="C"))


def tensor_type(dtype: DTypeLike) -> np.dtype[Any]:
    named = np.dtype(dtype)
    if named != _held_as(named):
        raise TypeError(f"a tensor holds float32, float64, int32, int64 or bool, not {named}")
    return named


def tensor(
    value: TensorLike,
    requires_grad: bool = False,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Copies an array, a number, or anything that offers DLPack or the buffer protocol.

    It keeps float32, float64, int32, int64 and bool, and widens narrower types. As in NumPy, a Python float
    is float64. With `requires_grad`, the result is a new leaf that `grad` can differentiate with respect to.
    """
    if isinstance(value, Tensor | Variable):
        result = Tensor(value) if dtype is None else _core.cast(value, tensor_type(dtype))
    else:
        array = _as_array(value)
        result = _from_array(array, _held_as(array.dtype) if dtype is None else tensor_type(dtype))
    if device is not None:
        result = result.to(device)
    return _core.tracked(result) if requires_grad else result


def as_tensor(value: TensorLike) -> Tensor:
    return value if isinstance(value, Tensor) else tensor(value)


def as_floats(value: TensorLike) -> Tensor:
    x = as_tensor(value)
    return x if x.dtype.kind == "f" else _core.cast(x, _FLOAT64)


class Weak(Tensor):
    """Floats whose type nobody chose, such as 1.0 - done. They are float64, but yield as Python's do."""

    __slots__ = ()


class Array(Tensor):
    """Stands for a NumPy array in a compiled function, so it takes the type of a tensor that it meets."""

    __slots__ = ()


def _is_strict(value: Any) -> bool:
    return isinstance(value, Tensor) and not isinstance(value, Array) and _has_float_type(value)


def _has_float_type(value: Any) -> bool:
    return (
        not isinstance(value, Weak | float)
        and hasattr(value, "dtype")
        and getattr(value.dtype, "kind", "f") == "f"
    )


def _common_type(operands: list[Any], floats: bool) -> np.dtype[Any]:
    for operand in operands:
        if _is_strict(operand):
            strict: np.dtype[Any] = operand.dtype
            return strict
    types = (0.0 if isinstance(each, Weak) else getattr(each, "dtype", each) for each in operands)
    dtype = _held_as(np.result_type(*types))
    return _FLOAT64 if floats and dtype.kind != "f" else dtype


def alike(*values: TensorLike, floats: bool = False) -> list[Tensor]:
    """The operands as tensors of one type, which is that of the float tensors if there are any.

    Otherwise it is the type that NumPy would choose. A float tensor is never converted, so the operation will
    refuse float32 beside float64.
    """
    operands: list[Any] = []
    like = None
    for value in values:
        if isinstance(value, Tensor | Variable):
            like = as_tensor(value)
            operands.append(like)
        else:
            operands.append(value if isinstance(value, int | float) else _as_array(value))
    dtype = _common_type(operands, floats)
    device = "cpu" if like is None else like.device
    for position, operand in enumerate(operands):
        if isinstance(operand, np.ndarray):
            operands[position] = _from_array(operand, dtype).to(device)
        elif not isinstance(operand, Tensor):
            operands[position] = _core.constant(operand, dtype, device)
        elif operand.dtype != dtype and not _is_strict(operand):
            operands[position] = _core.cast(operand, dtype)
    return operands


def typed_by(result: Tensor, *operands: TensorLike) -> Tensor:
    """A result is weak unless one of its operands had a float type of its own."""
    is_weak = not any(map(_has_float_type, operands)) and result.dtype == _FLOAT64
    return Weak(result) if is_weak else result


def on_tensor(op: Callable[..., Tensor], x: TensorLike, *arguments: Any) -> Tensor:
    return typed_by(op(as_tensor(x), *arguments), x)


def on_floats(op: Callable[..., Tensor], x: TensorLike, *arguments: Any) -> Tensor:
    return typed_by(op(as_floats(x), *arguments), x)


def combined(
    op: Callable[[Tensor, Tensor], Tensor], a: TensorLike, b: TensorLike, floats: bool = False
) -> Tensor:
    return typed_by(op(*alike(a, b, floats=floats)), a, b)
