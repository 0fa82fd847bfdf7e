"""The operations on tensors, with the names and arguments of NumPy and SciPy."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Tensor
from pullback._operands import TensorLike, alike, as_floats, as_tensor, combined, tensor, tensor_type

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def _listed(integers: Integers) -> list[int]:
    if isinstance(integers, Sequence) or np.ndim(integers) > 0:  # type: ignore[arg-type]
        return [operator.index(each) for each in integers]  # type: ignore[union-attr]
    return [operator.index(integers)]


def _axes(axis: Integers | None) -> list[int] | None:
    return None if axis is None else _listed(axis)


# Creation


def zeros(shape: Integers, dtype: DTypeLike = np.float32, device: str = "cpu") -> Tensor:
    """A tensor of zeros. Like networks and generators, it is float32 by default."""
    return broadcast_to(_core.constant(0, tensor_type(dtype), device), shape)


def ones(shape: Integers, dtype: DTypeLike = np.float32, device: str = "cpu") -> Tensor:
    """A tensor of ones. Like networks and generators, it is float32 by default."""
    return broadcast_to(_core.constant(1, tensor_type(dtype), device), shape)


def cast(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """The same value in another type. Gradients flow between the float types."""
    return tensor(x, dtype=dtype)


def stop_gradient(x: TensorLike) -> Tensor:
    """The same value, as a constant."""
    return _core.stop_gradient(as_tensor(x))


# Elementwise


def abs(x: TensorLike) -> Tensor:
    """The absolute value."""
    return _core.abs(as_tensor(x))


def floor(x: TensorLike) -> Tensor:
    """Rounds down."""
    return _core.floor(as_floats(x))


def square(x: TensorLike) -> Tensor:
    """x * x"""
    value = as_tensor(x)
    return _core.multiply(value, value)


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return _core.sqrt(as_floats(x))


def exp(x: TensorLike) -> Tensor:
    """The exponential."""
    return _core.exp(as_floats(x))


def log(x: TensorLike) -> Tensor:
    """The natural logarithm."""
    return _core.log(as_floats(x))


def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), which stays exact for small x."""
    return _core.log1p(as_floats(x))


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return _core.tanh(as_floats(x))


def sin(x: TensorLike) -> Tensor:
    """The sine."""
    return _core.sin(as_floats(x))


def cos(x: TensorLike) -> Tensor:
    """The cosine."""
    return _core.cos(as_floats(x))


def relu(x: TensorLike) -> Tensor:
    """max(x, 0), with a slope of 0 at 0."""
    return _core.relu(as_floats(x))


def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x)), with finite derivatives at any x."""
    return _core.sigmoid(as_floats(x))


def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x)), with finite derivatives at any x."""
    return _core.softplus(as_floats(x))


def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    """The smaller of each pair. Equal operands share the gradient."""
    return combined(_core.minimum, a, b)


def maximum(a: TensorLike, b: TensorLike) -> Tensor:
    """The larger of each pair. Equal operands share the gradient."""
    return combined(_core.maximum, a, b)


def clip(
    x: TensorLike,
    a_min: TensorLike | None = None,
    a_max: TensorLike | None = None,
    *,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
) -> Tensor:
    """Keeps x within bounds, of which either may be None."""
    result = as_tensor(x)
    for bound, limit in ((a_min, maximum), (min, maximum), (a_max, minimum), (max, minimum)):
        if bound is not None:
            result = limit(result, bound)
    return result


def where(condition: TensorLike, x: TensorLike, y: TensorLike) -> Tensor:
    """Takes x where the condition holds, and y elsewhere."""
    device = next((each.device for each in (condition, x, y) if isinstance(each, Tensor)), "cpu")
    chosen = as_tensor(condition)
    if chosen.dtype != np.bool_:
        chosen = _core.logical_not(_core.equal(*alike(chosen, 0)))
    return combined(lambda a, b: _core.where(chosen.to(device), a.to(device), b.to(device)), x, y)


# Reductions


def sum(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum over one axis, several, or by default all."""
    return _core.sum(as_tensor(x), _axes(axis), bool(keepdims))


def mean(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean over one axis, several, or by default all."""
    return _core.mean(as_floats(x), _axes(axis), bool(keepdims))


def var(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The population variance."""
    return _core.variance(as_floats(x), _axes(axis), bool(keepdims))


def max(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest element. Equal ones share the gradient."""
    return _core.max(as_tensor(x), _axes(axis), bool(keepdims))


def min(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element. Equal ones share the gradient."""
    return _core.min(as_tensor(x), _axes(axis), bool(keepdims))


def argmax(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first maximum along an axis, or among all the elements."""
    if axis is not None:
        return _core.argmax(as_tensor(x), axis, bool(keepdims))
    value = as_tensor(x)
    return reshape(argmax(reshape(value, -1), 0), [1] * len(value.shape) if keepdims else [])


def logsumexp(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow. An element of -inf is left out."""
    return _core.logsumexp(as_floats(x), _axes(axis), bool(keepdims))


def _as_one_axis(op: Callable[[Tensor, int], Tensor], x: Tensor, axis: Integers | None) -> Tensor:
    if isinstance(axis, int):
        return op(x, axis)
    rank = len(x.shape)
    joined = range(rank) if axis is None else [each + rank if each < 0 else each for each in _listed(axis)]
    others = [each for each in range(rank) if each not in joined]
    moved = _core.transpose(x, [*others, *joined])
    flat = reshape(moved, [*moved.shape[: len(others)], math.prod(moved.shape[len(others) :])])
    return transpose(reshape(op(flat, -1), moved.shape), np.argsort([*others, *joined]).tolist())


def softmax(x: TensorLike, axis: Integers | None = None) -> Tensor:
    """exp(x) / sum(exp(x)). As in SciPy, the default is over all axes, so a batch of logits needs axis=-1."""
    return _as_one_axis(_core.softmax, as_floats(x), axis)


def log_softmax(x: TensorLike, axis: Integers | None = None) -> Tensor:
    """The logarithm of `softmax`, which stays exact where that underflows."""
    return _as_one_axis(_core.log_softmax, as_floats(x), axis)


def scan(x: TensorLike, decay: TensorLike, *, reverse: bool = False) -> Tensor:
    """y[t] = x[t] + decay[t] * y[t - 1] along the first axis. In reverse, it gives discounted returns."""
    values, factors = alike(x, decay, floats=True)
    return _core.scan(values, factors, reverse)


# Shapes


def reshape(x: TensorLike, shape: Integers) -> Tensor:
    """The same elements in another shape, of which one extent may be -1."""
    return _core.reshape(as_tensor(x), _listed(shape))


def transpose(x: TensorLike, axes: Integers | None = None) -> Tensor:
    """Reverses the axes, or puts them in the order given."""
    value = as_tensor(x)
    return _core.transpose(value, range(len(value.shape))[::-1] if axes is None else _listed(axes))


def squeeze(x: TensorLike, axis: int) -> Tensor:
    """Drops an axis of extent 1. It must be named, or a batch of one would lose its axis too."""
    return _core.squeeze(as_tensor(x), axis)


def expand_dims(x: TensorLike, axis: int) -> Tensor:
    """Inserts an axis of extent 1."""
    return _core.expand_dims(as_tensor(x), axis)


def broadcast_to(x: TensorLike, shape: Integers) -> Tensor:
    """Stretches x to a shape."""
    return _core.broadcast_to(as_tensor(x), _listed(shape))


def concatenate(arrays: Iterable[TensorLike], axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis that they have. With None, they are flattened first."""
    parts = alike(*arrays)
    if axis is None:
        return _core.concatenate([reshape(part, -1) for part in parts], 0)
    return _core.concatenate(parts, axis)


def stack(arrays: Iterable[TensorLike], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    return _core.stack(alike(*arrays), axis)


# Matrices


def matmul(a: TensorLike, b: TensorLike) -> Tensor:
    """a @ b"""
    return _core.matmul(*alike(a, b, floats=True))


def cholesky(a: TensorLike) -> Tensor:
    """The lower-triangular L with L @ L.T = (a + a.T) / 2. It is NaN unless that is positive definite."""
    return _core.cholesky(as_floats(a))


def solve_triangular(a: TensorLike, b: TensorLike, *, lower: bool = False) -> Tensor:
    """The x for which a @ x is b. It reads only the upper triangle of a, or only the lower."""
    matrix, sides = alike(a, b, floats=True)
    if not lower:
        matrix = transpose(matrix, [*range(len(matrix.shape) - 2), -1, -2])
    return _core.solve_triangular(matrix, sides, not lower)
