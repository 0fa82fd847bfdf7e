"""The operators and methods that tensors and variables share. Importing this gives them to both classes."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pullback import _core, _ops
from pullback._core import Tensor, Variable
from pullback._indexing import index
from pullback._operands import Array, Weak, as_tensor, combined, leaves, on_tensor, tensor

_Value = Tensor | Variable
_Binary = Callable[[Tensor, Tensor], Tensor]


def _operator(op: _Binary, *, floats: bool = False, swapped: bool = False) -> Callable[[_Value, Any], Any]:
    def method(self: _Value, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return combined(op, other, self, floats) if swapped else combined(op, self, other, floats)

    return method


def _numpy(self: _Value) -> NDArray[Any]:
    """A copy, as a NumPy array."""
    return _core.to_array(self)


def _array(self: _Value, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False:
        raise ValueError("a tensor never changes, so it hands out only copies")
    return np.asarray(_numpy(self), dtype)


def _dlpack(self: Tensor, **options: Any) -> Any:
    if options.get("copy") is False:
        raise BufferError("a tensor never changes, so it hands out only copies")
    return _numpy(self).__dlpack__(**options)


def _numpy_function(self: _Value, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy's functions may read tensors, but not make floats that look as if they kept a gradient."""
    given = list(leaves([*args, *kwargs.values()]))
    if any(isinstance(each, Array) for each in given):
        raise TypeError(f"NumPy's {function.__name__} cannot be compiled")
    result = np.empty(0).__array_function__(function, (), args, kwargs)
    if (
        any(isinstance(each, _Value) and as_tensor(each).requires_grad for each in given)
        and any(
            isinstance(each, np.ndarray | np.generic) and each.dtype.kind == "f" for each in leaves(result)
        )
        and not function.__name__.endswith("_like")
    ):
        raise TypeError(
            f"NumPy's {function.__name__} would lose a tensor's gradient; use pullback's functions, or pass "
            "x.numpy() if a constant is meant"
        )
    return result


def _item(self: _Value) -> Any:
    """The value of a one-element tensor, as a Python number."""
    return _numpy(self).item()


def _length(self: _Value) -> int:
    if not self.shape:
        raise TypeError("a tensor with no axes has no length")
    return self.shape[0]


def _rows(self: _Value) -> Iterator[Tensor]:
    x = as_tensor(self)
    return (x[row] for row in range(_length(x)))


def _reshape(self: _Value, *shape: Any) -> Tensor:
    """The same elements in another shape."""
    return _ops.reshape(self, shape[0] if len(shape) == 1 else shape)


def _transpose(self: _Value, *axes: Any) -> Tensor:
    """Reverses the axes, or puts them in the order given."""
    return _ops.transpose(self, axes[0] if len(axes) == 1 else axes or None)


def _refuse_in_place(self: Variable, other: Any) -> None:
    raise TypeError("this would rebind the name and leave the variable as it was; write v.assign(v + x)")


def _variable(value: NDArray[Any], name: str, is_parameter: bool, device: str) -> Variable:
    return Variable(Tensor(value).to(device), name, parameter=is_parameter)


def _described(self: _Value) -> str:
    kind = "tensor(" if isinstance(self, Tensor) else "Variable("
    if _core.is_tracing():
        return f"{kind}shape={self.shape}, dtype={self.dtype})"
    return f"{kind}{np.array2string(_numpy(self), separator=', ', prefix=kind)}, dtype={self.dtype})"


_SHARED: dict[str, Any] = {
    # Makes a NumPy array on the left leave the operation to us.
    "__array_ufunc__": None,
    "__array_function__": _numpy_function,
    "__array__": _array,
    "__bool__": lambda self: bool(_numpy(self)),
    "__float__": lambda self: float(_item(self)),
    "__int__": lambda self: int(_item(self)),
    "__index__": lambda self: operator.index(_numpy(self)),
    "__format__": lambda self, spec: format(_item(self), spec) if spec else str(self),
    "__repr__": _described,
    "__len__": _length,
    "__iter__": _rows,
    "__getitem__": lambda self, key: on_tensor(index, self, key),
    "__neg__": lambda self: on_tensor(_core.negative, self),
    "__pos__": as_tensor,
    "__abs__": _ops.abs,
    "__invert__": lambda self: _core.logical_not(self),
    "__divmod__": lambda self, other: (self // other, self % other),
    "__rdivmod__": lambda self, other: (other // self, other % self),
    "__eq__": _operator(_core.equal),
    "__ne__": _operator(lambda a, b: _core.logical_not(_core.equal(a, b))),
    "__lt__": _operator(_core.less),
    "__le__": _operator(_core.less_equal),
    "__gt__": _operator(_core.less, swapped=True),
    "__ge__": _operator(_core.less_equal, swapped=True),
    "ndim": property(lambda self: len(self.shape)),
    "size": property(lambda self: math.prod(self.shape)),
    "T": property(_ops.transpose),
    "numpy": _numpy,
    "item": _item,
    "astype": _ops.cast,
    "reshape": _reshape,
    "transpose": _transpose,
    "squeeze": _ops.squeeze,
    "sum": _ops.sum,
    "cumsum": _ops.cumsum,
    "mean": _ops.mean,
    "max": _ops.max,
    "min": _ops.min,
    "any": _ops.any,
    "all": _ops.all,
    "clip": _ops.clip,
}
_VARIABLE_ONLY: dict[str, Any] = {
    # A copy is another variable, which starts with the same value.
    "__reduce__": lambda self: (_variable, (_numpy(self), self.name, self.is_parameter, self.device)),
}
for _name, _op, _floats in (
    ("add", _core.add, False),
    ("sub", _core.subtract, False),
    ("mul", _core.multiply, False),
    ("truediv", _core.divide, True),
    ("mod", _core.remainder, False),
    ("floordiv", _core.floor_divide, False),
    ("pow", _core.power, True),
    ("matmul", _core.matmul, True),
    ("and", _core.logical_and, False),
    ("or", _core.logical_or, False),
):
    _SHARED[f"__{_name}__"] = _operator(_op, floats=_floats)
    _SHARED[f"__r{_name}__"] = _operator(_op, floats=_floats, swapped=True)
    _VARIABLE_ONLY[f"__i{_name}__"] = _refuse_in_place

_TENSOR_ONLY: dict[str, Any] = {
    # It never changes, so it is its own copy, and keeps its place in the graph.
    "__copy__": lambda self: self,
    "__deepcopy__": lambda self, memo: self,
    "__dlpack__": _dlpack,
    "__dlpack_device__": lambda self: np.empty(0).__dlpack_device__(),
    "__reduce__": lambda self: (tensor, (_numpy(self), self.requires_grad)),
}

for _class, _members in ((Variable, _SHARED | _VARIABLE_ONLY), (Tensor, _SHARED | _TENSOR_ONLY)):
    for _name, _member in _members.items():
        setattr(_class, _name, _member)


def _as_numpy_would(method: Callable[..., Any]) -> Callable[..., Any]:
    """What is made of arrays and numbers alone is an array."""

    def among_arrays(*operands: Any, **options: Any) -> Any:
        result = method(*operands, **options)
        has_tensor = any(isinstance(each, _Value) and not isinstance(each, Array | Weak) for each in operands)
        return Array(result) if isinstance(result, Tensor) and not has_tensor else result

    return among_arrays


for _name, _member in _SHARED.items():
    if callable(_member):
        setattr(Array, _name, _as_numpy_would(_member))
setattr(Array, "T", property(_as_numpy_would(_ops.transpose)))  # noqa: B010
