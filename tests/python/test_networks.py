"""Memory, images, masks, users' networks and imported ones."""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from safetensors.numpy import load_file, save_file
from worlds import Noise, Residual, Walk, outcome, run_script, train_briefly

import pullback as pb

VECTOR, SCREEN = spaces.Box(-9, 9, (3,)), spaces.Box(0, 255, (7, 7, 2), np.uint8)
CHOICE, TORQUE = spaces.Discrete(4), spaces.Box(-2, 2, (1,))
OFF_POLICY = {"steps": 60, "warmup": 20, "batch": 8, "envs": 2, "progress": False, "guards": False}


class Asked(gymnasium.Wrapper):
    """Gives its masks as sb3-contrib asks for them."""

    def __init__(self, change=lambda mask: mask):
        super().__init__(Noise(VECTOR, CHOICE, is_masked=True))
        self.change = change

    def action_masks(self):
        return self.change(self.env.masks[0])

    def reset(self, **arguments):
        return self.env.reset(**arguments)[0], {}

    def step(self, action):
        return *self.env.step(action)[:4], {}


@pytest.mark.parametrize("make", [Asked, lambda: Noise(SCREEN, spaces.MultiDiscrete([3, 4]), is_masked=True)])
def test_a_run_with_masks_and_memory_resumes_exactly_on_any_workers(make):
    options = {"memory": 4, "lr": 1e-3}
    train_briefly(make, "whole", 96, **options).evaluate(5)
    train_briefly(make, "halves", 48, workers=2, **options)
    pb.resume("halves", make, steps=96, progress=False)
    whole, halves = outcome("whole"), outcome("halves")
    assert whole[1] == halves[1]
    assert all(whole[0][name] == halves[0][name] for name in whole[0] if name.startswith("agent."))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mask: mask[:3], r"shape \(3,\)"),
        (np.zeros_like, "allows no"),
        (lambda mask: mask * 0.5, "True or 1"),
    ],
)
def test_a_bad_mask_is_refused(change, message):
    with pytest.raises(pb.Error, match=message):
        train_briefly(lambda: Asked(change))


def test_an_agent_obeys_masks_from_either_source():
    for env in (Asked(), Noise(VECTOR, CHOICE, is_masked=True)):
        agent = pb.Agent("ppo", env, rollout=16, hidden=[4], memory=2)
        observation, info = env.reset(seed=1)
        for _ in range(40):
            step = env.step(agent.act(observation, info.get("action_mask")))
            agent.observe(*step)
            observation, info = env.reset() if step[2] or step[3] else (step[0], step[4])
            if agent.ready():
                agent.update()
        assert agent.policy().step(observation, mask=[0, 0, 1, 0])[0] == 2


def test_a_policy_with_memory_needs_a_state_of_its_size():
    run = train_briefly(Walk, memory=4)
    with pytest.raises(pb.InputError, match=r"step\(observation, state\)"):
        run.act([0])
    with pytest.raises(pb.InputError, match=r"shape \(4,\), but has shape \(3,\)"):
        run.step([0], np.zeros(3))
    first, state = run.step([1])
    actions, states = run.step([[1], [1]], [np.zeros(4), state])
    assert actions[0] == first != actions[1]
    assert (states[0] == state).all()


def test_replay_keeps_pixels_as_bytes():
    pb.train(
        "td3",
        lambda: Noise(spaces.Dict(a=VECTOR, b=SCREEN), TORQUE),
        out="run",
        replay=50,
        hidden=[4],
        **OFF_POLICY,
    )
    stored = load_file("run/checkpoint.safetensors")
    assert {
        (each.dtype.name, each.shape[1])
        for each in stored.values()
        if each.shape[:1] == (50,) and each.size > 50
    } == {("uint8", 98), ("float32", 3)}


def test_an_image_too_small_is_refused_unless_it_is_taken_flat():
    def make():
        return Noise(spaces.Box(0, 255, (2, 2, 1), np.uint8), CHOICE)

    with pytest.raises(pb.InputError, match="too small"):
        train_briefly(make)
    assert train_briefly(make, convolve=False).act(np.zeros((2, 2, 1))) in CHOICE


class Tasks(Walk):
    task_space = spaces.Box(-1, 1, (1,))

    def set_task(self, task):
        self.goal = task[0]


def test_every_algorithm_trains_a_users_network_and_acts_without_it():
    options = {
        "ppo": {"steps": 32, "envs": 2, "rollout": 8},
        "td3": OFF_POLICY,
        "sac": OFF_POLICY,
        "maml": {"steps": 1, "tasks": 2, "episodes": 2},
        "spdl": {"steps": 32, "envs": 2, "rollout": 8, "test_episodes": 1},
    }
    actions = []
    for name, own in options.items():
        own = own | {"progress": False, "guards": False}
        run = pb.train(
            name, lambda: gymnasium.wrappers.TimeLimit(Tasks(), 5), network=Residual, out=name, **own
        )
        assert "agent.actor.block.0.weight" in load_file(f"{name}/checkpoint.safetensors")
        actions.append(run.act([0.5]).tolist())
    printed = run_script(
        f"import pullback; print([pullback.load(run).act([0.5]).tolist() for run in {list(options)}])"
    )
    assert printed.strip() == str(actions)


def test_resuming_needs_the_network_again():
    train_briefly(Walk, network=Residual, steps=48)
    with pytest.raises(pb.InputError, match="network"):
        pb.resume("run", Walk, steps=96, progress=False)
    assert pb.resume("run", Walk, steps=96, network=Residual, progress=False).metrics["steps"][-1] == 96


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (lambda y: pb.concatenate([y, y], -1), r"'actor'.*\[\d+, 1\]"),
        (lambda y: pb.cholesky(1 + y[:, :, None] ** 2)[:, 0], "cholesky"),
        (lambda y: y - pb.mean(y, 0), "row"),
    ],
)
def test_a_network_that_cannot_be_a_policy_is_refused_before_training(last, message):
    class Wrong(Residual):
        def __call__(self, weights, x):
            return last(super().__call__(weights, x))

    with pytest.raises(pb.InputError, match=message):
        train_briefly(Walk, network=Wrong)


def torch_layers(names, sizes, dtype):
    rng = np.random.default_rng(1)
    layers = [
        (rng.normal(size=(n, m)).astype(dtype) / 2, rng.normal(size=n).astype(dtype) / 2)
        for m, n in pairwise(sizes)
    ]
    file = {
        f"{name}.{part}": layer[i]
        for name, layer in zip(names, layers, strict=True)
        for i, part in enumerate(["weight", "bias"])
    }
    save_file(file | {"log_std": np.zeros(1, dtype)}, "torch.safetensors")

    def forward(x):
        for weight, bias in layers[:-1]:
            x = np.tanh(x @ weight.T.astype(float) + bias)
        return x @ layers[-1][0].T.astype(float) + layers[-1][1]

    return forward


@pytest.mark.parametrize("are_named", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("names", "action", "head"),
    [
        (
            ["mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net"],
            TORQUE,
            lambda y: y.clip(-2, 2),
        ),
        (["actor.mu.0", "actor.mu.2", "actor.mu.4"], TORQUE, lambda y: 2 * np.tanh(y)),
        (["2", "8", "10"], CHOICE, lambda y: y.argmax(-1)),
    ],
)
def test_a_pytorch_policy_is_taken_over(names, action, head, dtype, are_named):
    forward = torch_layers(names, [3, 5, 5, spaces.flatdim(action)], dtype)
    mean, variance = np.array([1, 0, -1]), np.array([4, 1, 0.25])
    policy = pb.Policy.from_torch(
        "torch.safetensors",
        Noise(VECTOR, action),
        activation="tanh",
        layers=names * are_named,
        mean=mean,
        variance=variance,
    )
    rows = np.random.default_rng(2).normal(size=(30, 3))
    np.testing.assert_allclose(policy.act(rows), head(forward((rows - mean) / np.sqrt(variance))), atol=1e-5)


def test_training_goes_on_from_an_imported_policy():
    forward = torch_layers(["0", "2"], [1, 8, 1], np.float32)
    pb.Policy.from_torch("torch.safetensors", Walk(), activation="tanh").save("policy.safetensors")
    run = train_briefly(Walk, init="policy.safetensors", lr=0)
    np.testing.assert_allclose(run.act([0.3]), forward(np.array([0.3])).clip(-1, 1), atol=1e-5)


def test_layers_that_do_not_fit_are_refused():
    torch_layers(["0", "2"], [2, 8, 1], np.float32)
    with pytest.raises(pb.InputError, match="linear layer of 1 inputs"):
        pb.Policy.from_torch("torch.safetensors", Walk(), activation="tanh")
