"""Python programs, as they were written for 0.1."""

import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import pullback as pb
import pullback.envs

X = np.array([[0.5, 1.5], [2.5, 0.25]])


class Aim(gymnasium.Env):
    """An episode is one step, which pays 2 - (action - goal)^2. The goal is the task, and is observed."""

    observation_space = task_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Box(-2, 2, (1,))
    goal = np.float32([0.5])

    def set_task(self, task):
        self.goal = np.float32(task)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.goal, {}

    def step(self, action):
        return self.goal, 2 - float(action[0] - self.goal[0]) ** 2, True, False, {}


@pytest.mark.parametrize(
    "program",
    [
        lambda m, x: (
            m.exp(x) + m.log(x) * m.log1p(x) - m.sqrt(x) / m.tanh(x) + m.sin(x) ** m.floor(x) + m.cos(x)
        ),
        lambda m, x: m.maximum(x, 1) + m.minimum(1, x) * m.clip(x, 0.3, 2) + m.abs(-x) + m.square(x),
        lambda m, x: (
            m.where(((x > 1) & (x <= 2)) | ~(x != 0.5), 2**x, 1 / x) - x * ((x < 1) & (x >= 0.5) & (x == x))
        ),
        lambda m, x: m.sum(x, axis=0) + m.mean(x, 1, keepdims=True)[0] + m.var(x) + m.max(x, 1) - m.min(x),
        lambda m, x: x.sum(0) * x.mean() + x.max(axis=1) - x.min() + m.argmax(x, 1) % 2,
        lambda m, x: m.matmul(x, x.T) + x @ m.transpose(x, (1, 0)) + x.reshape(4)[1:3] + x[::-1, 0],
        lambda m, x: m.concatenate([m.stack([x[0], x[1]], 1), m.broadcast_to(x[1], (1, 2))], axis=0),
        lambda m, x: m.squeeze(m.expand_dims(m.reshape(x, -1), 0), 0) + m.ones(4, float) + m.zeros(4, float),
    ],
)
def test_a_program_gives_what_it_does_in_numpy(program):
    assert_allclose(program(pb, pb.tensor(X)).numpy(), program(np, X), rtol=1e-9, strict=True)


def test_the_other_functions():
    x = pb.tensor(X)
    assert (x.shape, x.ndim, x.size, x.dtype, x.device, len(x)) == ((2, 2), 2, 4, np.float64, "cpu", 2)
    assert pb.cast(x, np.float32).dtype == x.astype(np.float32).dtype == np.float32
    for name in ("softmax", "log_softmax", "logsumexp"):
        assert_allclose(getattr(pb, name)(x, axis=1), getattr(scipy.special, name)(X, axis=1))
    assert_allclose(pb.sigmoid(x) + pb.softplus(x) + pb.relu(-x), 1 / (1 + np.exp(-X)) + np.log1p(np.exp(X)))
    lower = pb.cholesky(pb.tensor([[4.0, 2], [2, 10]]))
    assert_allclose(pb.solve_triangular(lower, np.array([[2.0], [7]]), lower=True), [[1], [2]], rtol=1e-6)
    assert_allclose(pb.scan(pb.tensor([3.0, 4, 5]), 0.5, reverse=True), [6.25, 6.5, 5])
    with pytest.raises(pb.NonFiniteError):
        pb.check_finite(pb.log(-x), "a logarithm")


def test_gradients():
    x = pb.tensor(np.array([1.0, 2]), requires_grad=True)
    (slope,) = pb.grad(pb.sum(x**3), [x])
    assert_allclose(pb.grad(slope.sum(), {"x": x}, create_graph=False)["x"].numpy(), [6, 12])
    assert_allclose(pb.vjp(x**3, [x], np.array([1.0, -1]))[0].numpy(), [3, -12])
    assert_allclose(pb.jacobian(x**3, x).numpy(), np.diag([3, 12]))
    assert_allclose(pb.hessian(pb.sum(x**3), x).numpy(), np.diag([6, 12]))
    assert_allclose(pb.compile(lambda at: pb.grad(pb.sum(at**3), at))(np.array([1.0, 2])), [3, 12])
    with pb.no_grad():
        assert not (2 * x).requires_grad

    assert pb.gradcheck(pb.sin, x, order=3).passed
    assert not pb.gradcheck(lambda at: at * pb.stop_gradient(at), x, hold_constants=False).passed
    explanation = pb.explain(lambda w: 3 * w["live"] + pb.stop_gradient(w["cut"]), {"live": 2.0, "cut": 1.0})
    assert (explanation.terms, explanation.norm("loss", "live")) == ({"loss": 7}, 3)
    assert [(each.cause, each.parameters) for each in explanation.findings] == [("stop_gradient", ["cut"])]


@pytest.mark.parametrize("optimizer", [pb.Adam, pb.Sgd])
def test_a_network_fits_a_line(optimizer):
    network = pb.Mlp("net", 1, [], 1)
    weights = pb.parameters(network.init(pb.Generator(seed=1)))
    stepper = optimizer(weights, lr=0.1)

    @pb.compile
    def update(inputs, targets):
        stepper.step(pb.grad(pb.mean_squared_error(network(weights, inputs), targets), weights))

    inputs = np.float32([[-1], [1]])
    for _ in range(300):
        update(inputs, 2 * inputs + 1)
    halves = pb.variables({"net.0.weight": pb.zeros((1, 1)), "net.0.bias": pb.zeros(1)})
    pb.blend(halves, weights, 0.5)
    assert (halves["net.0.weight"].item(), halves["net.0.bias"].item()) == pytest.approx((1, 0.5), abs=1e-3)


def test_distributions():
    zero, one = pb.zeros(1), pb.ones(1)
    assert pb.kl_divergence(pb.Gaussian(zero, zero), pb.Gaussian(one, zero)).item() == pytest.approx(0.5)
    assert pb.Gaussian(zero, zero).log_prob(one).item() == pytest.approx(-0.5 - math.log(2 * math.pi) / 2)
    assert pb.Categorical(pb.zeros(3)).entropy().item() == pytest.approx(math.log(3))


def test_a_run_learns_the_goal():
    seen = []
    run = pb.train(
        "ppo",
        Aim,
        seed=1,
        steps=2048,
        out="aim",
        callbacks=[seen.append],
        progress=False,
        hidden=[4],
        envs=2,
        rollout=64,
        lr=(1e-2, 0),
        lambda_=0.9,
    )
    (action,) = pb.load("aim").act(Aim.goal)
    assert action == pytest.approx(0.5, abs=0.25)
    assert run.evaluate(episodes=2)["mean_return"] == pytest.approx(2 - (action - 0.5) ** 2)
    assert (run.folder, run.config["lambda"], run.metrics["steps"][-1]) == (Path("aim"), 0.9, 2048)
    assert (seen[-1].steps, seen[-1].total_steps) == (2048, 2048)
    run.policy.save("policy.safetensors")
    assert_allclose(pb.Policy.load("policy.safetensors").act(Aim.goal), [action])


def test_maml_adapts_to_a_task():
    run = pb.train(
        "maml",
        lambda: gymnasium.wrappers.TimeLimit(Aim(), 1),
        steps=1,
        progress=False,
        hidden=[4],
        tasks=2,
        episodes=40,
        inner_lr=0.02,
        later_lr_scale=1,
        initial_std=0.5,
        min_std=0.2,
    )
    adaptation = run.adapt([-0.9], steps=20)
    assert adaptation.policy.act(np.float32([-0.9])) == pytest.approx([-0.9], abs=0.4)
    assert len(adaptation.returns) == 21


def test_the_teacher_moves_towards_high_values():
    alpha = pb.PercentageAlphaFunction(offset=5, percentage=0.5)
    assert (alpha(4, 8, 2), alpha(5, 8, 2)) == (0, 2)
    start = {"mean": [0], "variance": 1}
    teacher = pb.SelfPacedTeacher([-9], [9], 1, 0, 1, 200, 200, alpha, initial_dist=start, max_kl=0.02)
    teacher.value_estimator = lambda states: states[:, 0]
    for _ in range(200):
        task = teacher.sample_task()
        teacher.record_initial_state(task, task)
        teacher.step_update(task, 0, 1, task, True)
        teacher.episodic_update(task, 1, False)
    # The value is the task, so the mean rises until its KL divergence, mean^2 / 2, is at the bound.
    assert teacher.mean == pytest.approx([0.2], abs=0.05)
    assert teacher.dump({})["steps"] == [200]


def test_a_built_in_environment_follows_gymnasiums():
    ours, theirs = gymnasium.make("pullback/Pendulum-v1"), gymnasium.make("Pendulum-v1")
    (cosine, sine, speed), _ = ours.reset(seed=1)
    theirs.reset()
    theirs.unwrapped.state = np.array([math.atan2(sine, cosine), speed])
    assert_allclose(ours.unwrapped.step(np.float32([1]))[0], theirs.step(np.float32([1]))[0], atol=1e-5)
