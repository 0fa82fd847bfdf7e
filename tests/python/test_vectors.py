"""No vector environment teaches an agent a step that did not happen."""

import contextlib
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import vector

import pullback as pb


class Count(gymnasium.Env[Any, Any]):
    observation_space, action_space = spaces.Dict(age=spaces.Box(0, 9, (1,))), spaces.Box(-1, 1, (1,))

    def __init__(self, limit: int = 3, reuses: bool = False) -> None:
        self.limit, self.reuses, self.age = limit, reuses, np.zeros(1, np.float32)

    def see(self) -> Any:
        return {"age": self.age if self.reuses else self.age.copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.age[:] = 0
        return self.see(), {}

    def step(self, action: Any) -> Any:
        self.age += 1
        return self.see(), 1.0, False, bool(self.age[0] == self.limit), {}


class Rewriting(VectorWrapper):
    def __init__(self, env: Any, rewrite: Any) -> None:
        super().__init__(env)
        self.rewrite = rewrite

    def step(self, actions: Any) -> Any:
        *rest, info = self.env.step(actions)
        return *rest, self.rewrite(info) if "final_obs" in info else info


def counters(mode: AutoresetMode = AutoresetMode.SAME_STEP, kind: Any = SyncVectorEnv, **options: Any) -> Any:
    return kind([lambda: Count(2, **options), lambda: Count(3, **options)], autoreset_mode=mode)


def as_one_batch(info: Any) -> Any:
    return {"final_obs": {"age": np.array([each["age"] if each else [-1] for each in info["final_obs"]])}}


def gains(envs: Any, resets: bool = False) -> set[float]:
    agent = pb.Agent("td3", envs, replay=14, batch=1)
    seen, _ = envs.reset(seed=0)
    for _ in range(7):
        step = envs.step(agent.act(seen))
        agent.observe(*step)
        seen = envs.reset(options={"reset_mask": step[3]})[0] if resets and step[3].any() else step[0]
    envs.close()
    return set((agent.state["replay.next_observations"] - agent.state["replay.observations"]).numpy().ravel())


@pytest.mark.parametrize(
    "make",
    [
        counters,
        lambda: counters(kind=AsyncVectorEnv),
        lambda: vector.DictInfoToList(counters()),
        lambda: vector.RecordEpisodeStatistics(vector.ClipReward(counters(), 0, 1)),
        lambda: Rewriting(counters(), lambda info: {"final_obs": info["final_obs"]}),
        lambda: Rewriting(counters(), as_one_batch),
    ],
)
def test_every_step_counts_up_by_one(make: Any) -> None:
    assert gains(make()) == {1}


def test_so_it_does_where_the_user_resets() -> None:
    assert gains(vector.FlattenObservation(counters(AutoresetMode.DISABLED, reuses=True)), resets=True) == {1}


def behind_stale_metadata(mode: AutoresetMode, claimed: AutoresetMode) -> Any:
    """As Gymnasium leaves it before 1.3, once another vector of the same class has been made."""
    envs = counters(mode)
    envs.metadata = {"autoreset_mode": claimed}
    return envs


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: counters(AutoresetMode.NEXT_STEP), "step of its own"),
        (lambda: behind_stale_metadata(AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP), "step of its own"),
        (
            lambda: vector.FlattenObservation(
                behind_stale_metadata(AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)
            ),
            "FlattenObservation",
        ),
        (lambda: Rewriting(counters(), lambda _: {}), "no final_obs"),
        (lambda: counters(reuses=True), "same array"),
    ],
)
def test_one_whose_last_observations_are_lost_is_refused(make: Any, words: str) -> None:
    with pytest.raises(pb.InputError, match=words):
        gains(make())


def test_so_is_the_step_in_which_a_wrapper_would_reset() -> None:
    env = gymnasium.wrappers.Autoreset(Count(1))
    agent = pb.Agent("td3", env)
    step = env.step(agent.act(env.reset()[0]))
    agent.observe(*step)
    with pytest.raises(pb.InputError, match="Autoreset"):
        agent.act(step[0])
    agent.act(env.reset()[0])


class Shifting(VectorWrapper):
    def step(self, actions: Any) -> Any:
        seen, *rest = self.env.step(actions)
        return {"age": seen["age"] + 1}, *rest


def test_a_wrapper_of_any_class_that_changes_observations_is_refused() -> None:
    with pytest.raises(pb.InputError, match="observations were changed after"):
        gains(Shifting(counters()))


def test_an_array_that_is_reused_in_another_process_is_found_out() -> None:
    envs = counters(kind=AsyncVectorEnv, reuses=True)
    agent, (seen, _) = pb.Agent("td3", envs), envs.reset(seed=0)
    with contextlib.closing(envs), pytest.raises(pb.InputError, match="into the same array"):
        for _ in range(30):
            seen, *rest = envs.step(agent.act(seen))
            agent.observe(seen, *rest)
