"""The operations on tensors, with the names and arguments of NumPy and SciPy."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Tensor
from pullback._operands import (
    TensorLike,
    alike,
    as_tensor,
    combined,
    on_floats,
    on_tensor,
    tensor,
    tensor_type,
    typed_by,
)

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


def zeros_like(a: TensorLike, dtype: DTypeLike | None = None, *, shape: Integers | None = None) -> Tensor:
    """Zeros of the same shape, type and device."""
    like = as_tensor(a)
    result = zeros(
        like.shape if shape is None else shape, like.dtype if dtype is None else dtype, like.device
    )
    return typed_by(result, a) if dtype is None else result


def arange(
    start: float = 0,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str = "cpu",
) -> Tensor:
    """Evenly spaced numbers, short of `stop`. Floats with no `dtype` take that of a tensor that they meet."""
    result = tensor(np.arange(start, stop, step), dtype=dtype, device=device)
    return typed_by(result) if dtype is None else result


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = "f", device: str = "cpu") -> Tensor:  # noqa: N803
    """Ones on a diagonal, by default the main one. Like `zeros`, it is float32 by default."""
    return tensor(np.eye(N, M, k), dtype=dtype, device=device)


def cast(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """The same value in another type. Gradients flow between the float types."""
    return tensor(x, dtype=dtype)


def stop_gradient(x: TensorLike) -> Tensor:
    """The same value, as a constant."""
    return on_tensor(_core.stop_gradient, x)


# Elementwise


def abs(x: TensorLike) -> Tensor:
    """The absolute value."""
    return on_tensor(_core.abs, x)


def floor(x: TensorLike) -> Tensor:
    """Rounds down."""
    return on_floats(_core.floor, x)


def square(x: TensorLike) -> Tensor:
    """x * x"""
    return on_tensor(lambda value: _core.multiply(value, value), x)


def sqrt(x: TensorLike) -> Tensor:
    """The square root."""
    return on_floats(_core.sqrt, x)


def exp(x: TensorLike) -> Tensor:
    """The exponential."""
    return on_floats(_core.exp, x)


def log(x: TensorLike) -> Tensor:
    """The natural logarithm."""
    return on_floats(_core.log, x)


def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), which stays exact for small x."""
    return on_floats(_core.log1p, x)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""
    return on_floats(_core.tanh, x)


def sin(x: TensorLike) -> Tensor:
    """The sine."""
    return on_floats(_core.sin, x)


def cos(x: TensorLike) -> Tensor:
    """The cosine."""
    return on_floats(_core.cos, x)


def tan(x: TensorLike) -> Tensor:
    """The tangent."""
    return on_floats(lambda value: _core.divide(_core.sin(value), _core.cos(value)), x)


def sign(x: TensorLike) -> Tensor:
    """-1, 0 or 1. Its derivative is 0."""
    return on_tensor(lambda value: where(value > 0, 1, where(value < 0, -1, 0 * value)), x)


def arctan2(x1: TensorLike, x2: TensorLike) -> Tensor:
    """The angle of the point (x2, x1), from -pi to pi. At the origin its derivatives are 0."""
    return combined(_core.arctan2, x1, x2, floats=True)


def relu(x: TensorLike) -> Tensor:
    """max(x, 0), with a slope of 0 at 0."""
    return on_floats(_core.relu, x)


def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x)), with finite derivatives at any x."""
    return on_floats(_core.sigmoid, x)


def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x)), with finite derivatives at any x."""
    return on_floats(_core.softplus, x)


def minimum(a: TensorLike, b: TensorLike) -> Tensor:
    """The smaller of each pair. Equal operands share the gradient."""
    return combined(_core.minimum, a, b)


def mean_squared_error(prediction: TensorLike, target: TensorLike) -> Tensor:
    """Over all elements. Their shapes must be the same."""
    return _core.mean_squared_error(*alike(prediction, target, floats=True))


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
    result = typed_by(as_tensor(x), x)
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
    """The sum over one axis, several, or by default all. As in NumPy, integers add up in int64."""
    value = as_tensor(x)
    if value.dtype == np.int32:
        value = cast(value, np.int64)
    return typed_by(_core.sum(value, _axes(axis), bool(keepdims)), x)


def mean(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The mean over one axis, several, or by default all."""
    return on_floats(_core.mean, x, _axes(axis), bool(keepdims))


def var(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The population variance."""
    return on_floats(_core.variance, x, _axes(axis), bool(keepdims))


def max(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest element. Equal ones share the gradient."""
    return on_tensor(_core.max, x, _axes(axis), bool(keepdims))


def min(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element. Equal ones share the gradient."""
    return on_tensor(_core.min, x, _axes(axis), bool(keepdims))


def any(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not 0."""
    return sum(cast(x, bool), axis, keepdims=keepdims) > 0


def all(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is 0."""
    return ~any(~cast(x, bool), axis, keepdims=keepdims)


def argmax(x: TensorLike, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    """The position of the first maximum along an axis, or among all the elements."""
    if axis is not None:
        return _core.argmax(as_tensor(x), axis, bool(keepdims))
    value = as_tensor(x)
    return reshape(argmax(reshape(value, -1), 0), [1] * len(value.shape) if keepdims else [])


def logsumexp(x: TensorLike, axis: Integers | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow. An element of -inf is left out."""
    return on_floats(_core.logsumexp, x, _axes(axis), bool(keepdims))


def _as_one_axis(x: Tensor, op: Callable[[Tensor, int], Tensor], axis: Integers | None) -> Tensor:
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
    return on_floats(_as_one_axis, x, _core.softmax, axis)


def log_softmax(x: TensorLike, axis: Integers | None = None) -> Tensor:
    """The logarithm of `softmax`, which stays exact where that underflows."""
    return on_floats(_as_one_axis, x, _core.log_softmax, axis)


def cumsum(a: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Running sums along an axis, or of all the elements. Those of integers are exact up to 2^53."""
    x = a if dtype is None else cast(a, dtype)
    is_flat = axis is None or as_tensor(x).ndim == 0
    sums = on_tensor(_core.cumsum, reshape(x, -1) if is_flat else x, axis or 0)
    return sums if dtype is None else cast(sums, dtype)


def scan(x: TensorLike, decay: TensorLike, *, reverse: bool = False) -> Tensor:
    """y[t] = x[t] + decay[t] * y[t - 1] along the first axis. In reverse, it gives discounted returns."""
    return combined(lambda values, factors: _core.scan(values, factors, reverse), x, decay, floats=True)


# Shapes


def reshape(x: TensorLike, shape: Integers) -> Tensor:
    """The same elements in another shape, of which one extent may be -1."""
    return on_tensor(_core.reshape, x, _listed(shape))


def transpose(x: TensorLike, axes: Integers | None = None) -> Tensor:
    """Reverses the axes, or puts them in the order given."""
    value = as_tensor(x)
    return typed_by(_core.transpose(value, range(value.ndim)[::-1] if axes is None else _listed(axes)), x)


def squeeze(x: TensorLike, axis: int) -> Tensor:
    """Drops an axis of extent 1. It must be named, or a batch of one would lose its axis too."""
    return on_tensor(_core.squeeze, x, axis)


def expand_dims(x: TensorLike, axis: int) -> Tensor:
    """Inserts an axis of extent 1."""
    return on_tensor(_core.expand_dims, x, axis)


def broadcast_to(x: TensorLike, shape: Integers) -> Tensor:
    """Stretches x to a shape."""
    return on_tensor(_core.broadcast_to, x, _listed(shape))


def concatenate(arrays: Iterable[TensorLike], axis: int | None = 0) -> Tensor:
    """Joins tensors along an axis that they have. With None, they are flattened first."""
    given = list(arrays)
    parts = alike(*given)
    if axis is None:
        parts, axis = [reshape(part, -1) for part in parts], 0
    return typed_by(_core.concatenate(parts, axis), *given)


def stack(arrays: Iterable[TensorLike], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    given = list(arrays)
    return typed_by(_core.stack(alike(*given), axis), *given)


# Matrices


def matmul(a: TensorLike, b: TensorLike, *, precision: str = "float32") -> Tensor:
    """a @ b. With "bfloat16", float32 operands are rounded to that, here and in its derivatives."""
    return combined(lambda left, right: _core.matmul(left, right, precision), a, b, floats=True)


def cholesky(a: TensorLike) -> Tensor:
    """The lower-triangular L with L @ L.T = (a + a.T) / 2. It is NaN unless that is positive definite."""
    return on_floats(_core.cholesky, a)


def solve(a: TensorLike, b: TensorLike) -> Tensor:
    """The x for which a @ x is b, for small matrices. A singular one raises NonFiniteError.

    As in NumPy, a batch of vectors must be given as columns: solve(a, b[..., None]).
    """
    return combined(_core.solve, a, b, floats=True)


def solve_triangular(a: TensorLike, b: TensorLike, *, lower: bool = False) -> Tensor:
    """The x for which a @ x is b. It reads only the upper triangle of a, or only the lower."""
    matrix, sides = alike(a, b, floats=True)
    if not lower:
        matrix = transpose(matrix, [*range(len(matrix.shape) - 2), -1, -2])
    return typed_by(_core.solve_triangular(matrix, sides, not lower), a, b)
