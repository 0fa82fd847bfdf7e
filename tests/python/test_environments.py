"""What the library asks of Gymnasium environments, what it sends them, and what it refuses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal
from worlds import Walk, outcome, train_briefly

import pullback as pb
import pullback.envs


class Sampler(gymnasium.Env[Any, Any]):
    """Shows anything from its observation space, and insists on actions from its action space."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action: Any) -> tuple[Any, Any, Any, bool, dict[str, Any]]:
        assert action in self.action_space
        reward = np.float32([np.sum(action)])
        return self.observation_space.sample(), reward, self.np_random.random() < np.float64(0.3), False, {}


OBSERVED: list[Callable[[], Any]] = [
    lambda: spaces.Box(0, 255, (2, 3, 2), np.uint8),
    lambda: spaces.Box(-1, 1, (), np.float64),
    lambda: spaces.Box(0, 1, (3,), np.bool_),
    lambda: spaces.Discrete(4, start=-2),
    lambda: spaces.Dict(
        z=spaces.Discrete(2), a=spaces.Tuple([spaces.Box(-1, 1, (2, 2)), spaces.Discrete(3)])
    ),
    lambda: spaces.MultiDiscrete([[2, 3], [1, 4]], start=[[0, -1], [5, 2]]),
    lambda: spaces.Tuple([spaces.MultiBinary([2, 2]), spaces.Discrete(1)]),
]
ACTED = [
    spaces.Box(-0.1, 0.1, (2, 2), np.float64),
    spaces.Box(np.float32([2, -np.inf]), np.float32([10, np.inf])),
    spaces.Box(-1, 1, ()),
    spaces.Box(0, 5, (2,), np.int64),
    spaces.Discrete(3, start=7),
    spaces.MultiBinary([2, 3]),
    spaces.MultiDiscrete([[2, 5, 1]], np.int16, start=[[-3, 0, 9]]),
]


@pytest.mark.parametrize(("observed", "acted"), list(zip(OBSERVED, ACTED, strict=True)))
def test_each_space_trains_as_gymnasium_would_flatten_it(observed: Callable[[], Any], acted: Any) -> None:
    run = train_briefly(lambda: Sampler(observed(), acted), convolve=False)
    flat = train_briefly(lambda: gymnasium.wrappers.FlattenObservation(Sampler(observed(), acted)), "flat")
    assert outcome("run") == outcome("flat")

    space = observed()
    samples = [space.sample() for _ in range(3)]
    actions = [pb.load("run").act(sample) for sample in samples]
    assert all(action in acted for action in actions)
    assert_array_equal(actions, [flat.act(spaces.flatten(space, sample)) for sample in samples])
    batch = gymnasium.vector.utils.concatenate(
        space, samples, gymnasium.vector.utils.create_empty_array(space, 3)
    )
    assert_array_equal(run.act(batch), actions)


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_unbounded_integer_actions_start_near_zero_and_never_wrap_around(dtype: Any) -> None:
    sent, limits = [], np.iinfo(dtype)

    class Recorder(Sampler):
        def step(self, action: Any) -> Any:
            sent.append(action.item())
            return super().step(action * 0)

    space = spaces.Box(-np.inf, np.inf, (1,), dtype)
    train_briefly(lambda: Recorder(spaces.Discrete(2), space))
    assert -10 < min(sent) < 0 < max(sent) < 10
    sent.clear()
    space = spaces.Box(0, limits.max, (1,), dtype)
    train_briefly(lambda: Recorder(spaces.Discrete(2), space), "widest")
    assert (min(sent), max(sent)) == (0, pytest.approx(limits.max, rel=1e-15))


def test_episodes_have_their_own_seeds_and_are_never_stepped_past_their_end() -> None:
    seeds, closed = [], []

    class Strict(Walk):
        is_over = True

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            assert self.is_over
            seeds.append(seed)
            self.is_over = False
            return super().reset(seed=seed)

        def step(self, action: Any) -> Any:
            assert not self.is_over
            result = super().step(action)
            self.is_over = result[2] or result[3]
            return result

        def close(self) -> None:
            closed.append(self.total_steps)

    run = train_briefly(Strict, seed=1)
    assert len(set(seeds)) == len(seeds) == run.metrics["episodes"].sum() + 3
    assert closed == [32, 32, 32]
    train_briefly(Walk, "same", seed=1)
    train_briefly(Walk, "other", seed=2)
    assert outcome("same") == outcome("run") != outcome("other")


def test_wrappers_are_honoured() -> None:
    def wrapped() -> Any:
        env = gymnasium.wrappers.TimeLimit(gymnasium.make("Pendulum-v1"), 4)
        return gymnasium.wrappers.Autoreset(gymnasium.wrappers.TransformReward(env, lambda _: 2.5))

    metrics = train_briefly(wrapped).metrics
    assert (set(metrics["return"]), set(metrics["length"])) == ({10}, {4})


@pytest.mark.parametrize("terminates", [False, True])
def test_only_a_true_ending_stops_the_value(terminates: bool) -> None:
    """Taking 1 now and ending, or 0 and going on to a state that is worth more."""

    class Fork(gymnasium.Env[int, int]):
        observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

        def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
            super().reset(seed=seed)
            self.state = int(self.np_random.integers(2))
            return self.state, {}

        def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
            if self.state == 1 or action == 0:
                return 0, 10.0 if self.state == 1 else 1.0, True, False, {}
            return 1, 0.0, terminates, not terminates, {}

    run = train_briefly(
        Fork, steps=3000, epochs=4, lr=0.01, entropy_weight=0.1, checkpoint_seconds=99, log_every=999
    )
    assert run.act(0) == (0 if terminates else 1)


def changed(**members: Any) -> Callable[[], Walk]:
    def make() -> Walk:
        env = Walk()
        vars(env).update(members)
        return env

    return make


ONE = Walk()
SIZES = iter(range(1, 99))


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (changed(action_space=spaces.Text(2)), "action space is a Text"),
        (changed(action_space=spaces.Dict(a=spaces.Discrete(2))), "action space is a Dict"),
        (changed(observation_space=spaces.Dict(a=spaces.Text(3))), r"space\['a'\] is a Text"),
        (changed(observation_space=type("Box", (), {"__module__": "gym.spaces"})()), "old Gym API"),
        (changed(reset=lambda: np.zeros(1)), "take a seed.*old Gym API"),
        (lambda: gymnasium.Wrapper(changed(reset=lambda: 0)()), "take a seed.*old Gym API"),
        (
            lambda: gymnasium.wrappers.TimeLimit(changed(step=lambda _: (0, 0, 0, {}))(), 9),
            r"step\(\).*old Gym API",
        ),
        (changed(step=lambda _: (np.zeros(1), False, -0.5, False, {})), "true or false as terminated"),
        (changed(reset=lambda **_: np.zeros(1)), r"reset\(\).*old Gym API"),
        (changed(step=lambda _: (np.zeros(1), 0.0, False, {})), r"step\(\).*old Gym API"),
        (changed(reset=lambda seed: (np.zeros(2), {})), r"reset\(\) has shape \(2,\), .* shape \(1,\)"),
        (changed(step=lambda _: (np.zeros((1, 1)), 0, False, False, {})), r"step\(\) has shape \(1, 1\)"),
        (changed(step=lambda _: ([None], 0, False, False, {})), "must be numbers"),
        (changed(step=lambda _: (np.zeros(1), np.zeros(2), False, False, {})), "one number as the reward"),
        (changed(step=lambda _: (np.zeros(1), 0, False, {"a": 1}, False)), "one number as truncated"),
        (changed(step=lambda _: (np.zeros(1), 0, None, False, {})), "one number as terminated"),
        (changed(observation_space=spaces.Discrete(2), reset=lambda seed: (2, {})), "is 2, .* 0 to 1"),
        (
            changed(observation_space=spaces.Dict(a=spaces.Discrete(2)), reset=lambda seed: ({"b": 0}, {})),
            "'b'",
        ),
        (lambda: Sampler(spaces.Discrete(next(SIZES)), spaces.Discrete(2)), "different spaces"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "vector environment has 2"),
        (lambda: None, "NoneType, which has no observation_space"),
        (lambda: ONE, "same environment twice"),
        (ONE, "a function that makes"),
        (None, "a function that makes"),
        ("Pendulun-v1", "mean 'Pendulum-v1'"),
    ],
)
def test_refuses_by_name(env: Any, words: str) -> None:
    with pytest.raises(pb.InputError, match=words):
        train_briefly(env)


def test_values_that_are_not_finite_are_caught_at_their_source() -> None:
    with pytest.raises(pb.NonFiniteError, match="reward of environment 0"):
        train_briefly(changed(step=lambda _: (np.zeros(1), np.nan, False, False, {})))
    with pytest.raises(pb.InputError, match="bound"):
        pb.train("ddpg", changed(action_space=spaces.Box(0, np.inf, (1,))), out="unbounded")
    assert not Path("unbounded").exists()


@pytest.mark.filterwarnings("ignore:.*(infinity|recommend using a symmetric|values are equal)")
@pytest.mark.parametrize("name", [name for name in gymnasium.registry if name.startswith("pullback/")])
def test_built_in_environments_pass_gymnasiums_checks(name: str) -> None:
    env = gymnasium.make(name)
    check_env(env.unwrapped)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(env.spec.max_episode_steps):
        if any(env.step(env.action_space.sample())[2:4]):
            return
    pytest.fail("the episode outlasted its time limit")


def test_the_built_in_pendulum_moves_as_gymnasiums_does() -> None:
    ours, theirs = pullback.envs.make("Pendulum-v1"), gymnasium.make("Pendulum-v1")
    (cosine, sine, speed), _ = ours.reset(seed=3)
    theirs.reset()
    theirs.unwrapped.state = np.array([np.arctan2(sine, cosine), speed], float)
    for torque in np.float32([[1], [-2], [0.5]]):
        assert_allclose(np.hstack(ours.step(torque)[:4]), np.hstack(theirs.step(torque)[:4]), atol=1e-5)


def test_built_in_environments_take_tasks_and_refuse_bad_input() -> None:
    env = pullback.envs.make("Navigation2D").unwrapped
    env.set_task([0.3, -0.4])
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(np.zeros(2))
    env.reset()
    assert env.step(np.zeros(2))[1] == pytest.approx(-0.5)
    cart = pullback.envs.make("CartPole-v1").unwrapped
    cart.reset()
    for call in (
        lambda: env.set_task([0]),
        lambda: env.step([0, np.nan]),
        lambda: cart.step(2),
        lambda: cart.step(0.5),
    ):
        with pytest.raises(pb.InputError):
            call()
