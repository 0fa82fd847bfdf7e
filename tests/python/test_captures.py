"""A compiled function gives what the function itself would, whatever becomes of what it captures."""

import collections
import contextvars
import copy
import ctypes
import dataclasses
import functools
import itertools
import logging
import math
import random
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb

RATE = 1.0


class Slotted:
    __slots__ = ("value",)


class Model:
    shared = 1.0

    def __init__(self) -> None:
        self.weight = pb.tensor(np.random.default_rng(0).normal())
        self.unread = 0

    @property
    def doubled(self) -> pb.Tensor:
        return 2 * self.weight

    def __call__(self, x: pb.Tensor) -> pb.Tensor:
        return self.shared * self.doubled * x


def scaled(x: pb.Tensor) -> pb.Tensor:
    return RATE * x


def captures() -> dict[str, tuple[Callable[..., Any], Callable[[float], Any]]]:
    """Functions, each with a way to change what it captures."""
    table, rows, buffer, number = {"w": pb.tensor(1.0)}, [[1.0]], np.ones((2, 2)), 1.0
    options, slotted, model, queue = (
        types.SimpleNamespace(rate=1.0),
        Slotted(),
        Model(),
        collections.deque([1.0]),
    )
    slotted.value = 1.0
    column, inner, raw = buffer[:, 1], pb.compile(lambda x: table["w"] * x), bytearray([1])
    frozen_view = buffer.view()
    frozen_view.flags.writeable = False

    def rebind(value: float) -> None:
        nonlocal number
        number = value

    return {
        "tensor": (lambda x: table["w"] * x, lambda value: table.update(w=pb.tensor(value))),
        "nested list": (lambda x: rows[0][-1] * x, lambda value: rows[0].append(value)),
        "array": (lambda x: buffer.mean() * x, buffer.fill),
        "view": (lambda x: column * x, buffer.fill),
        "read-only view": (lambda x: frozen_view * x, buffer.fill),
        "bytes": (lambda x: raw[0] * x, lambda value: raw.__setitem__(0, int(value))),
        "number": (lambda x: sum(number * x for _ in range(2)), rebind),
        "global": (lambda x: scaled(x), lambda value: globals().update(RATE=value)),
        "attribute": (lambda x: options.rate * x, functools.partial(setattr, options, "rate")),
        "by name": (lambda x: getattr(options, "ra" + "te") * x, functools.partial(setattr, options, "rate")),
        "slot": (lambda x: slotted.value * x, functools.partial(setattr, slotted, "value")),
        "property": (model, lambda value: setattr(model, "weight", pb.tensor(value))),
        "class": (model.__call__, functools.partial(setattr, Model, "shared")),
        "hidden by an instance": (model, functools.partial(setattr, model, "shared")),
        "deque": (lambda x: queue[-1] * x, queue.append),
        "partial": (
            functools.partial(lambda held, x: held[0][0] * x, rows),
            functools.partial(rows[0].insert, 0),
        ),
        "default": (lambda x, held=buffer: held * x, buffer.fill),
        "compiled": (lambda x: inner(x) + 1, lambda value: table.update(w=pb.tensor(value))),
    }


@pytest.mark.parametrize("name", captures())
def test_a_capture_that_changes_is_followed(name: str) -> None:
    function, change = captures()[name]
    compiled, x, chance = pb.compile(function), pb.tensor(3.0), random.Random(1)
    seen = set()
    for step in range(60):
        if chance.random() < 0.5:
            change(float(step))
        assert_array_equal(compiled(x), function(x))
        seen.add(compiled(x).numpy().tobytes())
    assert len(seen) > 10


def sources() -> dict[str, Callable[[], float]]:
    np.random.seed(1)
    random.seed(1)
    numbers, own, python, counter = itertools.count(), np.random.default_rng(1), random.Random(1), Model()

    def count() -> float:
        counter.unread += 1
        return counter.unread

    return {
        "numpy": lambda: np.random.randn(),
        "python": lambda: random.gauss(),
        "generator": lambda: own.random(),
        "own Random": python.random,
        "iterator": lambda: next(numbers),
        "counter": count,
    }


@pytest.mark.parametrize("name", sources())
def test_each_call_draws_as_the_function_would(name: str) -> None:
    def results(wrap: Callable[..., Any]) -> list[float]:
        draw = sources()[name]
        function = wrap(lambda x: x + draw())
        return [function(pb.tensor(0.0)).item() for _ in range(25)]

    assert results(pb.compile) == results(lambda function: function)


def test_a_fresh_generator_is_no_constant_and_the_log_says_why(caplog: pytest.LogCaptureFixture) -> None:
    noisy = pb.compile(lambda x: x + np.random.default_rng().random())
    with caplog.at_level(logging.INFO, "pullback"):
        assert len({noisy(0.0).item() for _ in range(5)}) == 5
    assert "eagerly" in caplog.text


def test_what_it_does_not_read_costs_no_trace() -> None:
    model, traces, tally, rate = Model(), [], {"calls": 0}, 0.5

    @pb.compile
    def function(x: pb.Tensor) -> pb.Tensor:
        traces.append(x.shape)
        tally["calls"] += 1
        step = model(x)
        return rate * step

    for step in range(5):
        model.unread, rate = step, 1 / 2
        np.random.rand()
        function(1.0)
    assert traces == [()]


@dataclasses.dataclass
class Batch:
    rows: Any
    scale: float


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: x @ w,
        lambda x, w: (2 * x[None] - x.mean()) @ w,
        lambda x, w: x * np.float64(0.1) + x.astype(np.float32),
        lambda x, w: pb.sum(pb.sin(x * 0.5)),
        lambda x, w: pb.concatenate([x, w[0]]),
        lambda x, w: np.tanh(x) @ w,
        lambda x, w: np.concatenate([x[1:], x[:1]]).flatten() @ w,
    ],
)
def test_arrays_take_the_types_that_they_would_eagerly(function: Any) -> None:
    compiled = pb.compile(function)
    for array_type, tensor_type in itertools.product(
        (np.float64, np.float32, np.int64), ("float32", "float64")
    ):
        x, w = np.array([1, 2], array_type), pb.ones((2, 2), tensor_type)
        np.testing.assert_allclose(compiled(x, w).numpy(), np.asarray(function(x, w)), 1e-6, strict=True)


def test_objects_and_dataclasses_may_be_arguments() -> None:
    compiled, model = pb.compile(lambda model, batch: Batch(model(batch.rows) * batch.scale, 1.0)), Model()
    for value in (1.0, 2.0):
        model.weight, model.shared = pb.tensor(value), 1
        assert compiled(model, Batch(np.array(value), 10 * value)).rows.item() == 20 * value**3


@pytest.mark.parametrize(
    "through", [copy.copy, copy.deepcopy, lambda x: dataclasses.astuple(Batch([x], 1))[0][0]]
)
def test_a_copy_keeps_its_gradient(through: Any) -> None:
    k = pb.tensor(2.0, requires_grad=True)
    assert pb.grad(through(3 * k) ** 2 + through(k) ** 2, k).item() == 40


def test_dlpack_never_passes_a_copy_off_as_shared() -> None:
    with pytest.raises(BufferError):
        np.from_dlpack(pb.ones(2), copy=False)


def hidden_captures() -> list[tuple[Callable[..., Any], Callable[[float], Any]]]:
    context, number, model = contextvars.ContextVar("v", default=1.0), ctypes.c_double(1), Model()
    proxy, vectorized = weakref.proxy(model), np.vectorize(lambda _: model.shared)
    return [
        (lambda x: x * context.get(), context.set),
        (lambda x: x * number.value, functools.partial(setattr, number, "value")),
        (lambda x: x * proxy.shared, functools.partial(setattr, model, "shared")),
        (lambda x: x * vectorized([0]), functools.partial(setattr, model, "shared")),
        (lambda x: x * globals()["RATE"], lambda value: globals().update(RATE=value)),
    ]


@pytest.mark.parametrize("case", range(5))
def test_what_cannot_be_watched_runs_eagerly(case: int) -> None:
    function, change = hidden_captures()[case]
    compiled = pb.compile(function)
    for value in (2.0, 3.0, 4.0):
        change(value)
        assert compiled(pb.tensor(10.0)).item() == 10 * value


def test_the_methods_of_a_dataclass_argument_are_watched() -> None:
    scale = [1.0]

    @dataclasses.dataclass
    class Layer:
        weight: pb.Tensor

        def apply(self) -> pb.Tensor:
            return self.weight * scale[0]

    compiled = pb.compile(lambda layer: layer.apply())
    for scale[0] in (2.0, 3.0):
        assert compiled(Layer(pb.tensor(10.0))).item() == 10 * scale[0]


def test_a_change_to_an_argument_reaches_the_caller() -> None:
    @pb.compile
    def halve(weights: dict[str, pb.Tensor]) -> None:
        weights["w"] = weights["w"] / 2

    weights = {"w": pb.tensor(8.0)}
    for _ in range(3):
        halve(weights)
    assert weights["w"].item() == 1


@pytest.mark.parametrize(
    ("function", "argument", "expected"),
    [
        (lambda t: pb.tensor(math.exp(t)), 0.0, 1),
        (lambda t: pb.tensor(max(t, 2.0)), 0.5, 2),
        (lambda t: pb.tensor(3.0 if isinstance(t, float) else 4.0), 0.5, 3),
        (lambda a: pb.tensor(a[a > 0]), np.array([-1.0, 5.0]), 5),
        (lambda d: d["x"] + d["absent"], collections.defaultdict(int, x=pb.tensor(6.0)), 6),
    ],
)
def test_what_runs_on_plain_arguments_also_compiles(function: Any, argument: Any, expected: float) -> None:
    compiled = pb.compile(function)
    assert [compiled(argument).item() for _ in range(2)] == [expected] * 2


def test_masked_entropy_and_a_weight_for_each_logit_have_derivatives() -> None:
    mask, logits = np.array([0, 0, -np.inf]), pb.tensor([0.0, math.log(3), 7.0], requires_grad=True)
    log_p = pb.log_softmax(logits + mask)
    (slope,) = pb.grad(-pb.sum(pb.where(mask == 0, pb.exp(log_p) * log_p, 0)), [logits])
    assert slope.numpy() == pytest.approx(np.array([1, -1, 0]) * 3 / 16 * math.log(3))

    weights = pb.tensor(np.ones(3), requires_grad=True)
    (first,) = pb.grad(pb.logsumexp((logits + mask) * weights), [weights])
    (second,) = pb.grad(first[1], [weights])
    assert second.numpy() == pytest.approx([0, 3 / 16 * math.log(3) ** 2, 0])
