"""Derivatives of any order, and the tools that check and explain them."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

from pullback import _core
from pullback._core import Explanation, Gradcheck, Tensor, Variable
from pullback._operands import TensorLike, alike, as_floats, as_tensor

_Input = Tensor | Variable
_Inputs = _Input | Mapping[str, _Input]


def _listed_tensors(inputs: Iterable[Any]) -> list[_Input]:
    if isinstance(inputs, Tensor | Variable):  # Its rows would be new tensors, on which nothing depends.
        raise TypeError("xs must be a list of tensors, so write [x]")
    listed = list(inputs)
    for each in listed:
        if not isinstance(each, Tensor | Variable):
            raise TypeError(f"gradients are taken with respect to tensors, not a {type(each).__name__}")
    return listed


@overload
def grad(y: TensorLike, xs: _Input, create_graph: bool = True, allow_unused: bool = False) -> Tensor: ...
@overload
def grad(
    y: TensorLike, xs: Sequence[_Input], create_graph: bool = True, allow_unused: bool = False
) -> list[Tensor]: ...
@overload
def grad(
    y: TensorLike, xs: Mapping[str, _Input], create_graph: bool = True, allow_unused: bool = False
) -> dict[str, Tensor]: ...
def grad(y: TensorLike, xs: Any, create_graph: bool = True, allow_unused: bool = False) -> Any:
    """The gradient of a one-element `y` with respect to a tensor, or to each of a sequence or a dict of them.

    The result can be differentiated again, unless `create_graph` is false. An input with no path to `y` is an
    error, unless `allow_unused` asks for zeros.
    """
    if isinstance(xs, Tensor | Variable):
        return grad(y, [xs], create_graph, allow_unused)[0]
    options = bool(create_graph), bool(allow_unused)
    if isinstance(xs, Mapping):
        _listed_tensors(xs.values())
        gradients = _core.grad(as_floats(y), xs, *options)
        return {name: gradients[name] for name in xs}
    return _core.grad(as_floats(y), _listed_tensors(xs), *options)


def vjp(
    y: Tensor,
    xs: Sequence[_Input],
    cotangent: TensorLike,
    create_graph: bool = True,
    allow_unused: bool = False,
) -> list[Tensor]:
    """The gradient of sum(y * cotangent) with respect to each of `xs`, with the cotangent held fixed."""
    return _core.vjp(y, _listed_tensors(xs), alike(y, cotangent)[1], bool(create_graph), bool(allow_unused))


def _named(xs: Any) -> Mapping[str, _Input]:
    if isinstance(xs, Tensor | Variable):
        return {"x": xs}
    if not isinstance(xs, Mapping):
        raise TypeError(
            f"x must be a tensor or a dict of them, not a {type(xs).__name__}. "
            "Give a result and its input, as in jvp(f(x), x, tangent)"
        )
    _listed_tensors(xs.values())
    return xs


def _directions(xs: Any, given: Any) -> dict[str, Tensor]:
    if isinstance(xs, Mapping) != isinstance(given, Mapping):
        raise TypeError("the directions must be a dict if the inputs are, and only then")
    named, values = _named(xs), given if isinstance(given, Mapping) else {"x": given}
    return {name: alike(named.get(name, value), value)[1] for name, value in values.items()}


def _nested_as(xs: Any, results: dict[str, Tensor]) -> Any:
    return {name: results[name] for name in xs} if isinstance(xs, Mapping) else results["x"]


def jvp(y: Tensor, x: _Inputs, tangent: Any, create_graph: bool = True, allow_unused: bool = False) -> Tensor:
    """How fast `y` changes as a tensor, or each of a dict of them, moves along its tangent."""
    return _core.jvp(y, _named(x), _directions(x, tangent), bool(create_graph), bool(allow_unused))


def hvp(y: Tensor, x: _Inputs, direction: Any, create_graph: bool = True, allow_unused: bool = False) -> Any:
    """The Hessian of a one-element `y` times a direction, without forming it. It is a dict if `x` is."""
    products = _core.hvp(y, _named(x), _directions(x, direction), bool(create_graph), bool(allow_unused))
    return _nested_as(x, products)


def jacobian(y: Tensor, x: _Inputs, create_graph: bool = True, allow_unused: bool = False) -> Any:
    """Every first derivative, with the axes of `y` and then those of `x`. It is a dict if `x` is."""
    return _nested_as(x, _core.jacobian(y, _named(x), bool(create_graph), bool(allow_unused)))


def hessian(y: Tensor, x: _Inputs, create_graph: bool = True, allow_unused: bool = False) -> Tensor:
    """Every second derivative of a one-element `y`, with the axes of `x` twice.

    For a dict it is a square matrix over all their elements, in the alphabetical order of their names.
    """
    matrix = _core.hessian(y, _named(x), bool(create_graph), bool(allow_unused))
    return matrix if isinstance(x, Mapping) else _core.reshape(matrix, x.shape * 2)


def descend(
    weights: Mapping[str, _Input], gradients: Mapping[str, _Input], lr: TensorLike
) -> dict[str, Tensor]:
    """weights - lr * gradients, as a pure function that `grad` sees through."""
    is_number = isinstance(lr, int | float) or not weights
    return _core.descend(weights, gradients, lr if is_number else alike(next(iter(weights.values())), lr)[1])  # type: ignore[arg-type]


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """Within this, the thread's operations are not recorded, and their results are constants."""
    scope = _core.NoGrad()
    scope.open()
    try:
        yield
    finally:
        scope.close()


def gradcheck(
    f: Callable[..., Tensor],
    inputs: TensorLike | Sequence[TensorLike] | Mapping[str, TensorLike],
    *,
    order: int = 1,
    tolerance: float = 1e-6,
    hold_constants: bool = True,
    compiled: bool = False,
    seed: int = 0,
) -> Gradcheck:
    """Compares the derivatives of `f`, up to `order`, with float64 differences along random directions.

    A list or a tuple of inputs is passed as `f(*inputs)`, and a dict or one tensor as `f(inputs)`. `f` gets
    its floats as float64, and may return any shape, call `grad` and draw from a `Generator`.

    `hold_constants` keeps fixed what `f` declares constant, as by `stop_gradient`. `compiled` also compares
    the compiled derivatives, in the inputs' own types, with the eager ones.
    """
    if isinstance(inputs, Mapping):
        named = {name: as_tensor(value) for name, value in inputs.items()}
        return _core.gradcheck(f, named, order, tolerance, hold_constants, compiled, seed)
    listed: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
    named = {f"input {position}": as_tensor(value) for position, value in enumerate(listed)}

    def in_order(values: dict[str, Tensor]) -> Tensor:
        return f(*(values[name] for name in named))

    return _core.gradcheck(in_order, named, order, tolerance, hold_constants, compiled, seed)


def explain(
    loss: Callable[[dict[str, Tensor]], Tensor | Mapping[str, Tensor]], weights: Mapping[str, TensorLike]
) -> Explanation:
    """Follows the gradient of a loss, or of its named terms, to each weight, and says where it is lost."""

    def terms(values: dict[str, Tensor]) -> Mapping[str, Tensor]:
        result = loss(values)
        return result if isinstance(result, Mapping) else {"loss": result}

    return _core.explain(terms, {name: as_tensor(value) for name, value in weights.items()})
