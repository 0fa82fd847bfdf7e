"""train() takes any vector environment, and learns only from steps that happened."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from worlds import Noise, Walk, outcome, train_briefly

import pullback as pb

QUIET = {"progress": False, "guards": False}


class Ageing(gymnasium.Env):
    """Shows its age and pays 1, until it ends in its own way. A false step would lead from 3 to 0."""

    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, limit=3, terminates=False):
        self.limit, self.terminates = limit, terminates

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.float32([0]), {}

    def step(self, action):
        self.age += 1
        is_old = self.age == self.limit
        return np.float32([self.age]), 1.0, is_old and self.terminates, is_old and not self.terminates, {}


def ageing(mode, kind=SyncVectorEnv):
    return kind([lambda: Ageing(2, terminates=True), Ageing], autoreset_mode=mode)


class Witness:
    def __init__(self, spec, seed):
        self.weights, self.seen = pb.parameters({"gain": pb.ones(1)}), []
        Witness.latest = self

    def act(self, observations):
        return np.zeros((len(observations), 1))

    def observe(self, step):
        columns = step.environments, step.observations[:, 0], step.next_observations[:, 0], *step[2:5]
        self.seen += zip(*(each.tolist() for each in columns), strict=True)

    def update(self):
        pass

    def policy(self, weights, observations):
        return observations * weights["gain"]


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_the_transitions_are_exactly_those_of_the_episodes(mode, kind):
    run = pb.train(Witness, lambda: ageing(mode, kind), steps=48, **QUIET)
    episodes = [
        [(0, 0, 1, 1, False, False), (0, 1, 2, 1, True, False)],
        [(1, 0, 1, 1, False, False), (1, 1, 2, 1, False, False), (1, 2, 3, 1, False, True)],
    ]
    for number, episode in enumerate(episodes):
        seen = [step for step in Witness.latest.seen if step[0] == number]
        assert len(seen) >= 16
        assert seen == (episode * 24)[: len(seen)]
    assert 2 < run.metrics["length"][-1] == run.metrics["return"][-1] < 3
    assert run.evaluate(8)["mean_return"] == 2.5


def always_truncated():
    return SyncVectorEnv([lambda: Ageing(1)] * 4, autoreset_mode=AutoresetMode.NEXT_STEP)


def test_ppo_learns_no_value_from_a_step_that_was_a_reset():
    class Constant:
        """Its critic says 2 of everything, which is right for a reward of 1 and a discount of a half."""

        def __init__(self, *_):
            pass

        def init(self, _):
            return {"level": np.full(1, 2.0)}

        def __call__(self, weights, x):
            return 0 * x + weights["level"]

    options = {"gamma": 0.5, "lr": 0, "normalize_rewards": False, "rollout": 16}
    run = pb.train("ppo", always_truncated, network=Constant, steps=64, **options, **QUIET)
    assert run.metrics["value_loss"].tolist() == [0]


def test_nor_does_td3():
    options = {"gamma": 0, "warmup": 8, "batch": 16, "hidden": [8], "critic_lr": 0.01, "log_every": 100}
    run = pb.train("td3", always_truncated, steps=600, **options, **QUIET)
    assert run.metrics["q"][-1] == pytest.approx(1, abs=0.02)  # With the resets it would be a half.


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_masks_and_memory_go_through_every_mode(mode):
    members = [lambda: Noise(spaces.Discrete(3), spaces.Discrete(5), is_masked=True)] * 3
    run = train_briefly(SyncVectorEnv(members, autoreset_mode=mode), steps=480, memory=2)
    assert run.policy.is_masked
    assert run.evaluate(7)["episodes"] == 7


def test_a_natively_batched_one_learns_and_stays_open():
    envs = gymnasium.make_vec("CartPole-v1", 32, vectorization_mode="vector_entry_point")
    run = pb.train("ppo", envs, steps=60_000, **QUIET)
    assert (run.config["envs"], run.config["environment"]) == (32, "python.CartPole-v1")
    assert not envs.closed
    assert pb.load(run.folder).evaluate(10)["mean_return"] > 100  # A random policy earns 22.


def test_resuming_says_that_the_episodes_are_new():
    def make():
        return SyncVectorEnv([Walk] * 3)

    for folder in ("a", "b"):
        train_briefly(make, folder, 48)
        with pytest.warns(UserWarning, match="resumed with new ones"):
            pb.resume(folder, make, steps=96, progress=False)
    assert outcome("a") == outcome("b")


def test_a_borrowed_one_scales_its_rewards_again_after_scoring():
    envs = gymnasium.wrappers.vector.NormalizeReward(SyncVectorEnv([Ageing] * 3))
    run = train_briefly(envs, steps=2400)
    assert set(run.evaluations["return"]) == {3}
    assert envs.update_running_mean


@pytest.mark.parametrize(
    ("options", "words"),
    [({"envs": 2}, "has 3"), ({"workers": 2}, "no workers"), ({"eval_every": 24}, "function that makes one")],
)
def test_what_a_vector_cannot_do_is_refused(options, words):
    with pytest.raises(pb.InputError, match=words):
        train_briefly(SyncVectorEnv([Walk] * 3), **options)


@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_rewards_that_its_members_scale_are_scored_as_they_were(kind):
    def member():
        return gymnasium.wrappers.TransformReward(gymnasium.wrappers.NormalizeReward(Ageing()), lambda x: x)

    run = train_briefly(lambda: kind([member] * 3), eval_every=48)
    assert [*run.evaluations["return"], run.evaluate(3)["mean_return"]] == pytest.approx([3, 3, 3])


def test_a_run_with_idle_steps_cannot_go_on_without_them():
    pb.train("td3", lambda: ageing(AutoresetMode.NEXT_STEP), steps=20, warmup=10, out="run", **QUIET)
    with pytest.raises(pb.InputError, match="resets_in_a_step_of_its_own was true"):
        pb.resume("run", lambda: ageing(AutoresetMode.SAME_STEP), steps=40, progress=False)


def test_a_sweeps_run_is_the_one_that_it_would_be_alone():
    def make():
        return SyncVectorEnv([Walk] * 3)

    options = {"steps": 48, "rollout": 8, "hidden": [4]} | QUIET
    (swept,) = pb.sweep("ppo", make, seeds=1, **options).runs
    assert outcome(swept.folder) == outcome(pb.train("ppo", make, **options).folder)
