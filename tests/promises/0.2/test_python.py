"""Python programs, as they were written for 0.2, of what was new in it."""

import shutil
from pathlib import Path

import layout
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_allclose
from tiny_runs import Corridor, Doors, Skip

import pullback as pb


def stored(name):
    return Path(shutil.copytree(Path(__file__).parent / "stored" / name, name))


def test_a_run_with_memory_images_and_masks_acts_by_its_graph_and_exports():
    folder, env = stored("memory"), Doors()
    run = pb.load(folder)
    run.export("policy.onnx")
    exported = onnxruntime.InferenceSession("policy.onnx")
    observation, _ = env.reset()
    state, expected_state = None, np.zeros(3)
    for _ in range(4):
        mask, row = env.action_masks(), observation.reshape(1, -1).astype(np.float32)
        inputs = {"observation": row, "state": expected_state[None].astype(np.float32), "mask": mask[None]}
        expected, expected_state = layout.evaluate_graph(
            folder / "checkpoint.safetensors", row, expected_state, mask
        )
        action, state = run.step(observation, state, mask=mask)
        for got, next_state in [(action, state), exported.run(["action", "next_state"], inputs)]:
            assert np.ravel(got) == expected
            assert_allclose(np.ravel(next_state), expected_state, atol=1e-5)
        observation, *_ = env.step(action)


def test_a_network_of_the_users_own_acts_without_its_class():
    folder = stored("own_network")
    observation, _ = Corridor().reset()
    expected = layout.act(folder / "checkpoint.safetensors", [np.eye(8)[0]])
    assert_allclose(pb.load(folder).act(observation), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "env", "more"), [("memory", Doors, {}), ("own_network", Corridor, {"network": Skip})]
)
def test_they_resume(name, env, more):
    run = pb.resume(stored(name), env, steps=192, progress=False, **more)
    assert run.metrics["steps"].tolist() == [96, 192]


class Slide(pb.TensorEnv):
    observation_space, action_space, max_steps = Box(-9, 9, (1,)), Box(-1, 1, (1,)), 10

    def reset(self, generator, count):
        return 2 * generator.uniform((count, 1)) - 1

    def observe(self, state):
        return state

    def step(self, state, action, generator):
        return state + 0.5 * action, -pb.square(state + 0.5 * action)[:, 0], False


def test_shac_learns_in_a_tensor_environment():
    policies = []
    run = pb.train(
        "shac",
        Slide(),
        steps=40_000,
        hidden=[8],
        progress=False,
        callbacks=lambda now: policies.append(now.policy),
    )
    # Standing still loses 10 / 3.
    assert run.evaluate()["mean_return"] > -1
    assert policies[-1].act([0.8])[0] < 0 < policies[-1].act([-0.8])[0]


def test_a_sweep_has_a_run_for_each_setting_and_seed():
    sweep = pb.sweep(
        "sac",
        "Pendulum-v1",
        {"gamma": [0.5, 0.9]},
        seeds=2,
        steps=32,
        warmup=16,
        batch=4,
        hidden=[4],
        progress=False,
    )
    assert [(run.config["gamma"], run.config["seed"]) for run in sweep.runs] == [
        (0.5, 0),
        (0.5, 1),
        (0.9, 0),
        (0.9, 1),
    ]


@pytest.mark.parametrize(
    "program",
    [
        lambda m, x: x % 0.4 + x // 0.4 + m.arctan2(x, x.T) + m.cumsum(x, axis=1),
        lambda m, x: m.eye(2, dtype=float) + m.zeros_like(x) + m.arange(2, dtype=float),
        lambda m, x: getattr(m, "linalg", m).solve(x, x.T),
    ],
)
def test_new_functions_are_numpys(program):
    x = np.array([[0.5, 1.5], [2.5, 0.25]])
    assert_allclose(program(pb, pb.tensor(x)), program(np, x))


def test_jacobians_and_hessians():
    x = pb.tensor(np.array([1.0, 2.0]), requires_grad=True)
    assert_allclose(pb.jacobian(x**3, x).numpy(), np.diag([3, 12]))
    assert_allclose(pb.hessian(pb.sum(x**3), x).numpy(), np.diag([6, 12]))
    assert_allclose(pb.hvp(pb.sum(x**3), x, np.array([1.0, -1.0])).numpy(), [6, -12])
