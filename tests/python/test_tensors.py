"""Tensors against NumPy and SciPy."""

import array
import copy
import operator
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import pullback as pb

FLOATS = [np.float32, np.float64]


def drawn(*shape: int, dtype: Any = np.float64, seed: int = 0) -> Any:
    return np.asarray(np.random.default_rng(seed).uniform(0.5, 2, shape), dtype)


def assert_same(result: pb.Tensor, expected: Any) -> None:
    expected = np.asarray(expected)
    assert isinstance(result, pb.Tensor)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    tolerance = 20 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.int64, np.bool_])
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 3, 4)])
def test_keeps_type_and_shape(dtype: Any, shape: tuple[int, ...]) -> None:
    values = drawn(*shape, dtype=dtype)
    x = pb.tensor(values)
    for read in (x.numpy(), np.asarray(x), np.from_dlpack(x), pickle.loads(pickle.dumps(x)).numpy()):
        np.testing.assert_array_equal(read, values, strict=True)


def test_takes_whatever_holds_numbers() -> None:
    class OnlyDlpack:
        __dlpack__ = np.arange(3.0).__dlpack__
        __dlpack_device__ = np.arange(3.0).__dlpack_device__

    grid = drawn(3, 4)
    for value in (
        grid.T,
        grid[::-1, ::2],
        np.broadcast_to(grid[0], (2, 4)),
        0.1,
        np.float32(2),
        [[1, 2]],
        True,
    ):
        assert_same(pb.tensor(value), value)
    assert_same(pb.tensor(grid.astype(">f8")), grid)
    assert_same(pb.tensor(OnlyDlpack()), np.arange(3.0))
    assert_same(pb.tensor(array.array("f", [1, 2])), np.float32([1, 2]))
    assert_same(pb.tensor(np.uint8([255])), np.int32([255]))
    assert_same(pb.tensor(np.float16([0.5])), np.float32([0.5]))
    assert_same(pb.tensor([1, 2], dtype="float32"), np.float32([1, 2]))


def test_shares_no_memory_with_arrays() -> None:
    values = np.zeros(3)
    x = pb.tensor(values)
    values += 1
    x.numpy()[:] = 2
    assert_same(x, np.zeros(3))


def test_refuses_what_it_cannot_hold() -> None:
    for value in (1j, "1", None, [pb.tensor(1.0, requires_grad=True)]):
        with pytest.raises(TypeError):
            pb.tensor(value)
    with pytest.raises(OverflowError):
        pb.tensor(np.uint64([2**63]))
    with pytest.raises(pb.Error, match="only floats"):
        pb.tensor([1], requires_grad=True)
    with pytest.raises(pb.Error, match="8"):
        pb.reshape(1.0, [1] * 9)
    with pytest.raises(pb.InputError, match="device"):
        pb.tensor(1.0, device="gpu")


ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ARITHMETIC + COMPARISONS)
def test_operators_take_anything_on_either_side(op: Callable[..., Any], dtype: Any) -> None:
    a, b = drawn(2, 3, dtype=dtype), drawn(3, dtype=dtype, seed=1)
    b[0] = a[0, 0]
    for x in (pb.tensor(a), pb.Variable(a)):
        for other in (b, 0.7, 2, True, dtype(1.3), np.asarray(b[1])):
            assert_same(op(x, other), op(a, other))
            assert_same(op(other, x), op(other, a))
        assert_same(op(x, pb.tensor(b)), op(a, b))


def test_numbers_keep_their_precision() -> None:
    assert (pb.tensor(1.0) * 0.1).item() == 0.1
    assert (1e-300 / pb.tensor(2.0)).item() == 5e-301
    assert (pb.tensor(0) + (2**62 + 1)).item() == 2**62 + 1
    assert (pb.tensor(1.0) * 10**30).item() == 1e30
    assert_same(pb.tensor([-2.0, 0.0]) ** 3, [-8.0, 0.0])


def test_float_tensors_decide_the_type_and_never_mix() -> None:
    values = np.float32([-1, 2])
    x = pb.tensor(values)
    assert_same(np.float64(2) * x + np.ones(2) + np.arange(2), np.float32([-1, 6]))
    assert_same((x > 0) * x, (values > 0) * values)
    assert_same(pb.tensor([1, 2]) / 4, [0.25, 0.5])
    assert_same(pb.tensor([1, 2]) * 0.5, [0.5, 1])
    assert_same(1 - (x > 0), [1, 0])
    done = x > 0
    assert_same(-(0.5 * (1.0 - done)) * x, np.float32([0.5, 0]))
    assert_same(pb.where(done, 1.0, 0.25) * x, np.float32([-0.25, 2]))
    assert_same(pb.compile(lambda x, rate: (1 - rate) * x)(x, 0.75), values / 4)
    with pytest.raises(pb.Error, match="differ in type"):
        done * np.ones(2) * x
    assert_same(pb.tensor([-7, 7]) % 3, np.array([-7, 7]) % 3)
    assert_same(~(x > 0) | (x > 1) & True, [True, True])
    with pytest.raises(pb.Error, match="differ in type"):
        x + pb.tensor([1.0, 2.0])
    with pytest.raises(pb.Error, match="both be stretched"):
        x[:, None] - x


UNARY = {name: getattr(np, name) for name in ("exp", "log", "log1p", "sqrt", "tanh", "sin", "cos", "square")}
SIGNED = {
    "abs": np.abs,
    "floor": np.floor,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": scipy.special.expit,
    "softplus": lambda x: np.logaddexp(x, 0),
    "stop_gradient": lambda x: x,
}


def test_no_function_chooses_a_float_type_that_its_operands_left_open() -> None:
    functions: list[Callable[[Any], pb.Tensor]] = [
        *(getattr(pb, name) for name in (*UNARY, *SIGNED, "sum", "mean", "var", "max", "min", "logsumexp")),
        *(pb.softmax, pb.log_softmax, pb.transpose, pb.cholesky, pb.stack, pb.concatenate, operator.neg),
        *(lambda a, op=op: op(a, a) for op in (pb.matmul, pb.solve_triangular, pb.scan, pb.clip)),
        lambda a: pb.squeeze(pb.expand_dims(pb.broadcast_to(a, (2, 2)), 0), 0).reshape(-1),
        lambda a: pb.concatenate((row for row in a), axis=None),
        lambda a: a[[1, 0], ::-1],
    ]
    undecided, one = pb.where(np.eye(2), 2.0, 0.5), pb.ones(())
    chosen = pb.tensor(undecided)
    for function in functions:
        assert_same(function(undecided) * one, function(chosen).numpy().astype(np.float32))
        with pytest.raises(pb.Error, match="differ in type"):
            function(chosen) * one
    assert_same(pb.mean(chosen > 1) * pb.sqrt(4) * one, np.float32(1))
    assert_same(pb.compile(lambda x, rate: pb.exp(rate) * x)(one, 0.0), np.float32(1))


def test_sums_of_narrow_integers_do_not_wrap_around() -> None:
    values = np.full(3, 2**30, np.int32)
    assert_same(pb.sum(values), np.sum(values))


def test_numpys_functions_read_tensors_but_lose_no_gradient() -> None:
    a = drawn(2, 2)
    for function in (
        lambda x: np.dot(a, x),
        lambda x: np.concatenate([pb.tensor(a), x]),
        lambda x: np.average(a, weights=x),
        np.linalg.norm,
        np.linalg.qr,
    ):
        np.testing.assert_array_equal(function(pb.tensor(a)), function(a))
        for x in (pb.tensor(a, requires_grad=True), pb.Variable(a, parameter=True)):
            with pytest.raises(TypeError, match="lose a tensor's gradient"):
                function(x)
    x = pb.tensor(a, requires_grad=True)
    assert np.allclose(x, a)
    assert np.shape(x) == np.zeros_like(x).shape == pb.compile(np.shape)(a) == (2, 2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_elementwise_functions(dtype: Any) -> None:
    a, signed = drawn(2, 3, dtype=dtype), np.array([-800, -0.5, 0, 1.5, 800], dtype)
    for functions, values in ((UNARY, a), (SIGNED, signed)):
        for name, reference in functions.items():
            assert_same(getattr(pb, name)(pb.tensor(values)), reference(values))
    x = pb.tensor(a)
    assert_same(-x, -a)
    assert_same(abs(-x), a)
    assert_same(pb.minimum(1, x), np.minimum(1, a))
    assert_same(pb.maximum(x, a[0]), np.maximum(a, a[0]))
    for bounds in ((0.8, 1.2), (None, 1), (a[0], None)):
        assert_same(pb.clip(x, *bounds), np.clip(a, *bounds))
    for branches in ((a, 0), (-1.5, a), (1.0, 0.0)):
        assert_same(pb.where(x > 1, *branches), np.where(a > 1, *branches))
    assert_same(pb.where([0, 2, 0], x, -x), np.where([0, 2, 0], a, -a))


@pytest.mark.parametrize("axis", [None, 0, -1, np.int64(1), (0, 2), (-1, 1), (0, 1, 2), ()])
def test_reductions(axis: Any) -> None:
    a = drawn(2, 3, 4)
    for keepdims in (False, True):
        for name in ("sum", "mean", "var", "max", "min", "logsumexp"):
            reference = getattr(np, name, scipy.special.logsumexp)
            assert_same(
                getattr(pb, name)(pb.tensor(a), axis=axis, keepdims=keepdims),
                reference(a, axis=axis, keepdims=keepdims),
            )
        if not isinstance(axis, tuple):
            assert_same(pb.argmax(a, axis, keepdims=keepdims), np.argmax(a, axis, keepdims=keepdims))
    for name in ("softmax", "log_softmax"):
        assert_same(getattr(pb, name)(pb.tensor(a), axis=axis), getattr(scipy.special, name)(a, axis=axis))


def test_shapes() -> None:
    a = drawn(2, 3, 4)
    x = pb.tensor(a)
    for shape in (-1, (4, -1), [24, 1]):
        assert_same(pb.reshape(x, shape), a.reshape(shape))
    for axes in (None, (1, -1, 0)):
        assert_same(pb.transpose(x, axes), a.transpose(axes))
    assert_same(x.reshape(6, 4).T, a.reshape(6, 4).T)
    assert_same(x.transpose(0, 2, 1).sum(0), a.transpose(0, 2, 1).sum(0))
    for axis in (0, -1, None):
        assert_same(pb.concatenate((x, a), axis=axis), np.concatenate((a, a), axis=axis))
    assert_same(pb.stack([x, 2 * x], axis=-1), np.stack([a, 2 * a], axis=-1))
    assert_same(pb.stack([x[0, 0, 0], 1]), [a[0, 0, 0], 1])
    assert_same(pb.stack(x), a)
    assert_same(pb.squeeze(pb.expand_dims(x, -2), 2), a)
    assert_same(pb.zeros((2, 1)) + pb.ones(1), np.ones((2, 1), np.float32))
    with pytest.raises(pb.Error, match="repeated"):
        pb.softmax(x, (0, -3))


@pytest.mark.parametrize("shapes", [((3,), (3,)), ((2, 3), (3,)), ((3,), (3, 2)), ((4, 2, 3), (1, 3, 5))])
def test_products(shapes: tuple[tuple[int, ...], ...]) -> None:
    a, b = drawn(*shapes[0]), drawn(*shapes[1], seed=1)
    for result in (pb.tensor(a) @ pb.tensor(b), a @ pb.tensor(b), pb.tensor(a) @ b):
        assert_same(result, a @ b)


def test_factors_and_recurrences() -> None:
    a, b = drawn(3, 3) + 3 * np.eye(3), drawn(3, 2)
    assert_same(pb.cholesky(a @ a.T), np.linalg.cholesky(a @ a.T))
    for lower in (False, True):
        assert_same(pb.solve_triangular(a, b, lower=lower), scipy.linalg.solve_triangular(a, b, lower=lower))
    assert_same(pb.scan([1.0, 2.0, 4.0], 0.5, reverse=True), [3.0, 4.0, 4.0])


def random_index(rng: np.random.Generator) -> tuple[Any, ...]:
    def bound() -> int | None:
        return None if rng.random() < 0.4 else int(rng.integers(-6, 6))

    kinds: list[Callable[[], Any]] = [
        lambda: int(rng.integers(-4, 4)),
        lambda: rng.integers(-3, 3),
        lambda: slice(bound(), bound(), [None, 1, 2, -1, -3][rng.integers(5)]),
        lambda: slice(None),
        lambda: None,
        lambda: ...,
        lambda: rng.integers(-3, 4, [(2,), (3, 1), (1, 2)][rng.integers(3)]),
        lambda: rng.integers(3, size=2).tolist(),
        lambda: rng.random([(3,), (4,), (3, 4)][rng.integers(3)]) < 0.5,
    ]
    return tuple(kinds[kind]() for kind in rng.integers(len(kinds), size=rng.integers(5)))


def test_random_indices_select_and_refuse_what_numpy_does() -> None:
    rng, positions = np.random.default_rng(0), np.arange(36).reshape(3, 4, 3)
    x = pb.tensor(positions.astype(float), requires_grad=True)
    valid = 0
    for _ in range(1500):
        key = random_index(rng)
        try:
            expected = positions[key]
        except IndexError:
            with pytest.raises(IndexError):
                x[key]
            continue
        if expected.size == 0 and any(isinstance(item, np.ndarray) for item in key):
            continue  # NumPy lets an index that is out of range pass if the result is empty.
        valid += 1
        assert_same(x[key], expected.astype(float))
        assert_same(
            x[tuple(pb.tensor(item) if isinstance(item, np.ndarray) else item for item in key)],
            expected.astype(float),
        )
        assert_same(
            pb.grad(x[key].sum(), x).reshape(-1), np.bincount(expected.ravel(), minlength=36).astype(float)
        )
    assert valid > 500


def test_a_tensor_index_past_one_axis_does_not_reach_the_next() -> None:
    x = pb.tensor(drawn(3, 4))
    with pytest.raises(pb.Error, match="out of range"):
        x[pb.tensor([0]), pb.tensor([4])]
    with pytest.raises(IndexError):
        x[0.5]
    assert x[[]].shape == x[x[:, 0] > 9].shape == (0, 4)


def test_an_update_in_place_cannot_silently_miss_a_variable() -> None:
    for op in (operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ipow):
        with pytest.raises(TypeError, match="assign"):
            op(pb.Variable(np.ones(2)), 2)
        x = pb.tensor(3.0)
        assert (op(x, 2).item(), x.item()) == (pytest.approx(op(3.0, 2)), 3)


def test_acts_like_a_python_value() -> None:
    x = pb.tensor([[1.5], [0.0]], requires_grad=True)
    assert (len(x), x.ndim, x.size, x.device) == (2, 2, 2, "cpu")
    assert [(float(row), int(row), bool(row)) for row in x] == [(1.5, 1, True), (0, 0, False)]
    assert f"{x[0]:.2f} {x[0]}" == "1.50 tensor([1.5], dtype=float64)"
    assert copy.deepcopy(x).requires_grad
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x)
    with pytest.raises(TypeError):
        np.exp(x)  # It would lose the gradient.


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_remainders_and_floored_quotients_are_numpys(dtype: Any) -> None:
    special = [0.0, -0.0, 1, -1, 0.1, 3, -7.5, 1e9]
    values = np.append(special, np.random.default_rng(1).normal(0, 30, 40)).astype(dtype)
    if values.dtype.kind == "f":
        values = np.append(values, dtype([np.inf, -np.inf, np.nan, 1e-30, 1e30]))
    a, b = values[:, None], values[None]
    with np.errstate(all="ignore"):
        expected = divmod(a, b)
    for found in (divmod(pb.tensor(a), b), divmod(a, pb.tensor(b)), pb.compile(divmod)(a, b)):
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ours.numpy(), theirs, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arctan2_is_numpys_everywhere(dtype):
    rng = np.random.default_rng(0)
    drawn = rng.normal(size=200) * 10.0 ** rng.integers(-6, 6, 200)
    y = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-30, 3e38, *drawn], dtype)[:, None]
    actual = pb.arctan2(y, y.T).numpy()
    np.testing.assert_allclose(actual, np.arctan2(y, y.T), rtol=4 * np.finfo(dtype).eps, atol=1e-36)
    assert pb.gradcheck(pb.arctan2, [[1.0, -2, 0.5, 0, 3], [1.0, -2, -3, 2, 0]], order=4)


@pytest.mark.parametrize("seed", range(8))
def test_solve_and_cumsum_are_numpys(seed):
    rng = np.random.default_rng(seed)
    size = 1 + seed
    a = rng.normal(size=(2, 1, size, size)) * (1 - np.eye(size) * (size > 1))  # It must pivot.
    for b in (rng.normal(size=size), rng.normal(size=(3, size, 2))):
        np.testing.assert_allclose(pb.solve(a, b).numpy(), np.linalg.solve(a, b), rtol=1e-9)
    for x, axis in ((a, None), (a, -2), (a > 0, 3), (rng.integers(-9, 9, (3, size)), 0)):
        np.testing.assert_allclose(pb.cumsum(x, axis).numpy(), np.cumsum(x, axis), strict=True)
    with pytest.raises(pb.NonFiniteError, match="singular"):
        pb.solve([[1.0, 2], [2, 4]], [1.0, 1])


def test_tan_sign_any_and_all_are_numpys():
    x = np.array([[-np.inf, -0.5, 0], [1, 2, np.nan]])
    np.testing.assert_array_equal(pb.sign(x).numpy(), np.sign(x), strict=True)
    np.testing.assert_allclose(pb.tan(x[:, 1]).numpy(), np.tan(x[:, 1]))
    for axis in (None, 0, 1):
        np.testing.assert_array_equal(pb.tensor(x).all(axis).numpy(), x.all(axis), strict=True)
        np.testing.assert_array_equal(pb.any(x > 1, axis).numpy(), np.any(x > 1, axis), strict=True)


def test_arange_eye_and_zeros_like_are_numpys():
    for arguments in ((4,), (2, 9, 3), (0, 1, 0.25), (3, 0, -1)):
        np.testing.assert_array_equal(pb.arange(*arguments).numpy(), np.arange(*arguments), strict=True)
    assert (pb.arange(0, 1, 0.5) * pb.ones(2)).dtype == np.float32
    np.testing.assert_array_equal(pb.eye(2, 3, 1).numpy(), np.eye(2, 3, 1, np.float32), strict=True)
    np.testing.assert_array_equal(pb.zeros_like(pb.eye(2) > 0).numpy(), np.zeros((2, 2), bool), strict=True)


def test_a_copy_of_a_variable_is_another_variable():
    original = pb.Variable(np.float32([1, 2]), "w", parameter=True)
    for twin in (copy.copy(original), copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        twin.assign(2 * twin)
        assert (twin.name, pb.grad((twin * twin).sum(), twin).numpy().tolist()) == ("w", [4, 8])
    assert original.numpy().tolist() == [1, 2]


def test_a_whole_number_is_an_index_as_in_numpy():
    assert "abc"[pb.argmax([0.0, 2.0, 1.0])] == "b"
    with pytest.raises(TypeError):
        "abc"[pb.tensor(1.0)]
