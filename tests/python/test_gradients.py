"""grad, compile, gradcheck and explain, against derivatives worked by hand."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


def test_derivatives_of_any_order() -> None:
    x = pb.tensor(0.3, requires_grad=True)
    y = pb.sin(2 * x)
    for order in range(1, 6):
        (y,) = pb.grad(y, [x], create_graph=True)
        assert y.item() == pytest.approx(2**order * math.sin(0.6 + order * math.pi / 2), rel=1e-14)


def test_a_polynomial_runs_out_into_zeros_only_on_request() -> None:
    x = pb.tensor(np.float32(2), requires_grad=True)
    y, found = x * x, []
    for _ in range(4):
        (y,) = pb.grad(y, (x,), create_graph=True, allow_unused=True)
        found.append(y.numpy())
    assert_array_equal(found, np.float32([4, 2, 0, 0]), strict=True)
    assert pb.grad(1.0, x, allow_unused=True).item() == 0
    with pytest.raises(pb.Error, match="allow_unused=True"):
        pb.grad(y, [x])


def test_gradients_come_back_as_the_inputs_were_given() -> None:
    w = pb.parameters({"b": np.array(2.0), "a": np.array(3.0)})
    gradients = pb.grad(w["a"] * w["b"] ** 2, {"b": w["b"], "a": w["a"]})
    assert [(name, each.item()) for name, each in gradients.items()] == [("b", 12), ("a", 4)]
    with pytest.raises(TypeError, match="ndarray"):
        pb.grad(w["a"], [np.ones(1)])


def test_constants_on_request() -> None:
    x = pb.tensor(3.0, requires_grad=True)
    assert pb.grad(x * pb.stop_gradient(x), x).item() == 3
    assert not pb.grad(x * x, x, create_graph=False).requires_grad
    with pytest.raises(KeyError), pb.no_grad():
        assert not (x * x).requires_grad
        raise KeyError
    assert (x * x).requires_grad


def test_jacobians_hessians_and_products() -> None:
    a, x = np.array([[1.0, 2], [3, 5]]), pb.tensor([1.0, -1], requires_grad=True)
    assert_array_equal(pb.jacobian(a @ x, x), a)
    assert_array_equal(pb.hessian(x @ a @ x, x), a + a.T)
    assert_array_equal(pb.vjp(a @ x, [x], [1, 10])[0], [31, 52])


def test_a_meta_gradient_passes_through_inner_steps() -> None:
    start = pb.parameters({"t": np.array(1.0)})
    weights: Any = start
    for _ in range(3):
        weights = pb.descend(weights, pb.grad(weights["t"] ** 2, weights), 0.25)
    assert pb.grad(weights["t"] ** 2, start)["t"].item() == 1 / 32


def test_a_learned_rate_keeps_its_gradient() -> None:
    rate, weights = pb.Variable(np.array(0.25), parameter=True), {"t": pb.tensor(1.0)}
    assert pb.grad(pb.descend(weights, {"t": pb.tensor(3.0)}, rate)["t"], rate).item() == -3
    assert pb.descend(weights, weights, 2)["t"].item() == -1


def test_a_captured_tensors_gradient_is_never_dropped_in_silence() -> None:
    w = pb.tensor(3.0, requires_grad=True)
    with pytest.raises(pb.Error, match="compiled function"):
        pb.grad(pb.compile(lambda x: w * x)(2.0) + w, w)


def test_gradcheck_passes_true_derivatives_and_catches_a_path_that_leaves_the_graph() -> None:
    a, b = np.float32([[1, 2], [3, 4]]), np.float32([0.5, -1])
    assert pb.gradcheck(lambda a, b: pb.tanh(a @ b)[::-1], [a, b], order=3, compiled=True)
    assert pb.gradcheck(lambda w: pb.softmax(w["a"], -1), {"a": a}).passed
    result = pb.gradcheck(lambda x: x * x.numpy(), b)
    assert not result
    assert "input 0" in str(result)
    with pytest.raises(ZeroDivisionError):
        pb.gradcheck(lambda x: 1 // 0, b)


def test_explain_says_where_a_gradient_is_lost() -> None:
    weights = pb.parameters({"live": np.array([3.0, 4]), "dead": np.array([-1.0])})
    found = pb.explain(lambda w: (w["live"] ** 2).sum() + pb.relu(w["dead"]).sum(), weights)
    assert (found.terms, found.norm("loss", "live")) == ({"loss": 25}, 10)
    assert [(each.cause, each.parameters) for each in found.findings] == [("dead_relu", ["dead"])]
    assert found.findings[0].message in str(found)


def test_compile_traces_once_for_each_signature() -> None:
    traces = []

    @pb.compile
    def slope(x: pb.Tensor, power: int = 3) -> tuple[pb.Tensor, pb.Tensor]:
        traces.append(x.shape)
        y = pb.sum(x**power)
        return y, pb.grad(y, [x])[0]

    held = [slope(pb.tensor([float(n), 1])) for n in range(5)]
    assert [(y.item(), g.numpy().tolist()) for y, g in held] == [(n**3 + 1, [3 * n * n, 3]) for n in range(5)]
    assert slope(np.float32([2, 1]))[1].dtype == np.float32
    assert slope(np.ones(3), power=2)[1].numpy().tolist() == [2, 2, 2]
    assert [slope(value)[1].item() for value in (1.0, 2.0)] == [3, 12]
    assert traces == [(2,), (2,), (3,), ()]


def test_gradients_flow_through_a_compiled_function() -> None:
    x = pb.tensor(2.0, requires_grad=True)
    slope = pb.compile(lambda x: pb.grad(x**3, x))
    assert pb.grad(slope(x), x).item() == 12
    assert pb.compile(lambda x: pb.grad(slope(x), x))(5.0).item() == 30


class Pair(NamedTuple):
    first: Any
    second: Any


def test_compile_keeps_how_values_are_nested() -> None:
    @pb.compile
    def rearrange(batch: dict[str, Any]) -> Any:
        rows = list(batch["pair"].first)
        return {"rows": rows, "rest": Pair(batch["label"], None)}

    for count in (1, 3, 1):
        result = rearrange({"pair": Pair(np.arange(count), None), "label": "a"})
        assert [row.item() for row in result["rows"]] == list(range(count))
        assert result["rest"].first == "a"
    with pytest.raises(TypeError, match="object"):
        rearrange(object())


def test_compiled_indices_are_not_frozen() -> None:
    pick = pb.compile(lambda q, actions: q[np.arange(2), actions])
    q = np.arange(6.0).reshape(2, 3)
    for actions in ([0, 1], [2, -1]):
        assert_array_equal(pick(q, np.array(actions)), q[[0, 1], actions])


def test_compiled_steps_follow_variables_schedules_and_generators() -> None:
    w, generator = pb.parameters({"w": np.array(0.0)}), pb.Generator(1)
    adam, traces = pb.Adam(w, (0.1, 0), epsilon=0), []

    @pb.compile
    def step(weights: dict[str, pb.Variable]) -> tuple[pb.Variable, pb.Tensor]:
        traces.append(repr(weights["w"]))
        adam.step(pb.grad(weights["w"] + 0, weights))
        return weights["w"], generator.normal(())

    results = []
    for progress in (0, 0.5, 1):
        adam.set_progress(progress)
        results.append([each.item() for each in step(w)])
    weights, noise = zip(*results, strict=True)
    assert_allclose(weights, [-0.1, -0.15, -0.15])
    assert (len(set(noise)), len(traces)) == (3, 1)


def test_a_failed_trace_is_loud_and_leaves_nothing_behind() -> None:
    branch = pb.compile(lambda x: x if x.ndim > 0 or x > 0 else -x)
    with pytest.raises(pb.Error, match="trac"):
        branch(pb.tensor(1.0))
    assert branch(np.ones(1)).item() == 1


def test_threads_may_share_a_compiled_function() -> None:
    gram = pb.compile(lambda x: pb.sum(x @ x))
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: gram(np.full((64, 64), float(n))).item(), range(200)))
    assert sums == [64**3 * n * n for n in range(200)]


def test_an_object_that_compiles_its_own_method_is_collected() -> None:
    class Owner:
        def __init__(self) -> None:
            self.fast = pb.compile(self.double)

        def double(self, x: pb.Tensor) -> pb.Tensor:
            return 2 * x

    owner = Owner()
    assert owner.fast(1.0).item() == 2
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None


def test_vjp_does_not_take_a_tensor_for_a_list_of_its_rows() -> None:
    x = pb.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(TypeError, match=r"write \[x\]"):
        pb.vjp(x * x, x, [1, 3], allow_unused=True)
    assert pb.vjp(x * x, iter([x]), [1, 3])[0].numpy().tolist() == [2, 12]


def test_derivatives_of_a_named_set_are_those_of_a_quadratic_form():
    rng = np.random.default_rng(0)
    matrix, point, direction = rng.normal(size=(5, 5)), rng.normal(size=5), rng.normal(size=5)
    xs = {"b": pb.tensor(point[2:], True), "a": pb.tensor(point[:2], True)}
    along, joined = {"a": direction[:2], "b": direction[2:]}, pb.concatenate([xs["a"], xs["b"]])
    y, curvature = joined @ matrix @ joined, matrix + matrix.T
    np.testing.assert_allclose(pb.hessian(y, xs).numpy(), curvature)
    np.testing.assert_allclose(pb.hessian(y, xs["a"]).numpy(), curvature[:2, :2])
    np.testing.assert_allclose(pb.hvp(y, xs, along)["b"].numpy(), (curvature @ direction)[2:])
    np.testing.assert_allclose(pb.hvp(y, joined, direction).numpy(), curvature @ direction)
    np.testing.assert_allclose(pb.jvp(matrix @ joined, xs, along).numpy(), matrix @ direction)
    np.testing.assert_allclose(pb.jacobian(matrix @ joined, xs)["a"].numpy(), matrix[:, :2])


def test_an_op_of_ones_own_has_every_order_and_compiles():
    def rule(inputs, _output, cotangent):
        return [cotangent * pb.cos(inputs[0] * inputs[1]) * other for other in reversed(inputs)]

    wave = pb.CustomOp("wave", lambda a, b: np.sin(a * b), rule)
    inputs = [np.array([0.3, -1.2]), np.array([2.0, 0.7])]
    assert pb.gradcheck(wave, inputs, order=3, compiled=True)
    slope = pb.compile(lambda a, b: pb.grad(wave(a, b).sum(), a) + wave(a, b))
    for a in (inputs[0], 2 * inputs[0]):
        product = a * inputs[1]
        np.testing.assert_allclose(slope(a, inputs[1]).numpy(), inputs[1] * np.cos(product) + np.sin(product))

    wrong = pb.CustomOp("wrong", np.sin, lambda inputs, _, cotangent: cotangent * pb.sin(inputs[0]))
    assert "wrong" in str(pb.gradcheck(wrong, inputs[0]))
    total = pb.CustomOp("total", np.sum, lambda xs, _, g: pb.broadcast_to(g, xs[0].shape), lambda _: ())
    assert total(inputs[1]).item() == 2.7
    with pytest.raises(pb.Error, match=r"flat: forward must give numbers of shape \(2,\)"):
        pb.CustomOp("flat", np.sum, rule)(inputs[0])


def test_a_compiled_step_of_descent_takes_a_float_as_its_rate():
    weights = {"w": pb.ones(2)}
    assert pb.compile(pb.descend)(weights, weights, 0.25)["w"].numpy().tolist() == [0.75, 0.75]
