"""Networks, distributions and optimisers against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb


def test_a_network_is_a_function_of_its_weights() -> None:
    network = pb.Mlp("net", 3, [5], 2, "relu")
    weights = pb.parameters(network.init(pb.Generator(0), dtype=np.float64))
    w = {name: value.numpy() for name, value in weights.items()}
    x = np.random.default_rng(0).normal(size=(4, 3))
    hidden = np.maximum(x @ w["net.0.weight"] + w["net.0.bias"], 0)
    assert_allclose(network(weights, x), hidden @ w["net.1.weight"] + w["net.1.bias"])
    assert_allclose(
        pb.grad(network(weights, x.T.copy().T).sum(), weights)["net.1.weight"][:, 0], hidden.sum(0)
    )
    with pytest.raises(pb.InputError, match="relu"):
        pb.Mlp("net", 3, [5], 2, "gelu")


def test_gaussians() -> None:
    mean, std, actions = np.array([[0.5, -1]]), np.array([2, 0.5]), np.array([[0.1, 0.2]])
    gaussian, reference = pb.Gaussian(mean, np.log(std)), scipy.stats.norm(mean, std)
    assert_allclose(gaussian.log_prob(actions), reference.logpdf(actions).sum(-1))
    assert_allclose(gaussian.entropy(), reference.entropy().sum(-1))
    assert_allclose(pb.kl_divergence(gaussian, pb.Gaussian(mean + std, np.log(std))), [1])
    squashed, log_prob = gaussian.squash(actions)
    assert_allclose(squashed, np.tanh(actions))
    assert_allclose(log_prob, (reference.logpdf(actions) + 2 * np.log(np.cosh(actions))).sum(-1))


def test_choices() -> None:
    logits = np.array([0, -np.inf, np.log(3)])
    choice = pb.Categorical(np.tile(logits, (4000, 1)))
    assert_allclose(choice.entropy(), scipy.stats.entropy(scipy.special.softmax(logits)))
    assert_allclose(choice.log_prob(choice.mode()), np.log(0.75))
    assert_allclose(np.bincount(choice.sample(pb.Generator(0)).numpy()) / 4000, [0.25, 0, 0.75], rtol=0.12)


def test_generators_repeat_their_streams() -> None:
    generator = pb.Generator(5)
    first = generator.uniform((3,)).numpy()
    assert set(generator.integers((200,), 3).numpy()) == {0, 1, 2}
    assert sorted(generator.permutation(5).numpy()) == list(range(5))
    generator.reseed(5)
    assert_array_equal(generator.uniform((3,)), first)
    assert not np.array_equal(pb.Generator(5, "other").uniform((3,)), first)


def test_optimisers_take_their_textbook_steps() -> None:
    by_sgd, by_adam = (pb.parameters({"w": np.array([1.0])}) for _ in range(2))
    sgd, adam = pb.Sgd(by_sgd, 0.1, momentum=0.5), pb.Adam(by_adam, 0.1, beta1=0.5, beta2=0.75, epsilon=0.25)
    expected, mean, square = 1.0, 0.0, 0.0
    for step, gradient in enumerate((2.0, -3.0), 1):
        sgd.step({"w": np.array([gradient])})
        assert adam.step({"w": np.array([gradient])}).item() == abs(gradient)
        mean, square = 0.5 * mean + 0.5 * gradient, 0.75 * square + 0.25 * gradient**2
        expected -= 0.1 * mean / (1 - 0.5**step) / (np.sqrt(square / (1 - 0.75**step)) + 0.25)
    with pytest.raises(pb.NonFiniteError, match="'w'"):
        adam.step({"w": np.array([np.nan])})
    assert by_adam["w"].item() == pytest.approx(expected)
    assert by_sgd["w"].item() == pytest.approx(1 - 0.1 * 2 - 0.1 * (0.5 * 2 - 3))


def test_variables_change_and_their_snapshots_do_not() -> None:
    targets = pb.variables({"w": np.zeros((3, 1))})
    before = targets["w"].read()
    pb.blend(targets, {"w": np.full((3, 1), 4.0)}, 0.25)
    targets["w"].write_rows(np.array([2]), np.array([[7.0]]))
    assert_array_equal(targets["w"].read_rows(np.array([2, 0])), [[7], [1]])
    assert_array_equal(before, np.zeros((3, 1)))


def test_numbers_serve_as_variables_and_shapes() -> None:
    assert (pb.Variable(1.0).dtype, pb.Variable(1).dtype) == (np.float64, np.int64)
    narrow = pb.Variable(np.zeros((), np.float32))
    narrow.assign(0.5)
    assert (narrow.item(), narrow.dtype) == (0.5, np.float32)
    with pytest.raises(pb.InputError, match="cannot hold"):
        pb.Variable(1).assign(0.5)
    for dtype, number in ((np.int32, 2**31), (np.bool_, 2)):
        with pytest.raises(pb.InputError, match="cannot hold"):
            pb.Variable(np.zeros((), dtype)).assign(number)
    assert pb.Generator(1).normal(3).shape == pb.Generator(1).normal(np.int64(3)).shape == (3,)
