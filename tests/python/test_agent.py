"""Agents in a loop of the user's own."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_array_equal
from worlds import Walk

import pullback as pb

PPO: dict[str, Any] = {"rollout": 64, "gamma": 0.8, "hidden": [16], "lr": (3e-3, 0)}


def play(agent: pb.Agent, env: Any, steps: int, seed: int = 0) -> None:
    observation, _ = env.reset(seed=seed)
    for step in range(steps):
        result = env.step(agent.act(observation))
        agent.observe(*result)
        observation, ended = result[0], result[2] | result[3]
        if isinstance(env, gymnasium.Env) and ended:
            observation, _ = env.reset()
        elif env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED and ended.any():
            observation, _ = env.reset(options={"reset_mask": ended})
        if agent.ready():
            agent.set_progress(step / steps)
            agent.update()


def state_of(agent: pb.Agent) -> dict[str, bytes]:
    return {name: value.numpy().tobytes() for name, value in agent.state.items()}


@pytest.mark.parametrize(
    ("algorithm", "options"), [("ppo", PPO), ("td3", {"gamma": 0.8, "hidden": [16], "batch": 32})]
)
def test_learns_in_one_environment(algorithm: str, options: dict[str, Any]) -> None:
    agent = pb.Agent(algorithm, Walk(), **options)
    play(agent, Walk(), 3000)
    policy = agent.policy()
    assert policy.act([0.8])[0] < -0.3 < 0.3 < policy.act([-0.8])[0]
    assert np.isfinite(list(agent.take_metrics().values())).any()
    policy.save("policy.safetensors")
    assert_array_equal(pb.Policy.load("policy.safetensors").act([0.3]), policy.act([0.3]))


def test_a_vector_that_resets_itself_teaches_the_same_as_one_that_is_reset_by_hand() -> None:
    states = []
    for mode in (AutoresetMode.SAME_STEP, AutoresetMode.DISABLED):
        envs = SyncVectorEnv(
            [lambda: gymnasium.make("CartPole-v1", max_episode_steps=15)] * 3, autoreset_mode=mode
        )
        agent = pb.Agent("ppo", envs, **PPO)
        play(agent, envs, 128)
        states.append(state_of(agent))
    assert states[0] == states[1]


def test_its_state_carries_over_to_a_new_agent() -> None:
    first, second = pb.Agent("ppo", Walk(), seed=1, **PPO), pb.Agent("ppo", Walk(), seed=2, **PPO)
    play(first, Walk(), 64)
    pb.assign(second.state, {name: value.numpy() for name, value in first.state.items()})
    for agent in (first, second):
        play(agent, Walk(), 64, seed=5)
    assert state_of(first) == state_of(second)


def test_misuse_is_loud() -> None:
    with pytest.raises(pb.InputError, match="SAME_STEP"):
        pb.Agent("ppo", SyncVectorEnv([Walk] * 2))
    with pytest.raises(pb.InputError, match=r"needs train\(\)"):
        pb.Agent("maml", Walk())
    agent = pb.Agent("ppo", Walk())
    with pytest.raises(pb.Error, match=r"act comes first"):
        agent.observe([0], 0, False, False)
    with pytest.raises(pb.Error, match="not seen enough"):
        agent.update()
    with pytest.raises(pb.InputError, match="shape"):
        agent.act([[0]])


def test_no_preset_applies_so_the_plain_loop_needs_no_progress() -> None:
    env, defaults = Walk(), pb.options("ppo")
    agent = pb.Agent("ppo", env)
    observation, _ = env.reset(seed=1)
    assert agent.state["actor.log_std"].item() == np.log(defaults["initial_std"])
    for _ in range(defaults["rollout"]):
        step = env.step(agent.act(observation))
        agent.observe(*step)
        observation = env.reset()[0] if step[2] or step[3] else step[0]
    agent.update()
    assert agent.state["adam.steps"].item() == defaults["epochs"]
    with pytest.raises(pb.InputError, match="log_every"):
        pb.Agent("ppo", env, log_every=5)


def test_a_step_can_be_abandoned() -> None:
    agent = pb.Agent("ppo", Walk())
    agent.act([0])
    with pytest.raises(pb.Error, match="observe comes next"):
        agent.act([0])
    agent.abandon_step()
    assert agent.act([0]) in Walk().action_space


def test_a_step_that_is_not_finite_is_refused_and_training_goes_on() -> None:
    agent = pb.Agent("ppo", Walk(), **PPO)
    with pytest.raises(pb.NonFiniteError, match="observation"):
        agent.act([np.nan])
    agent.act([0])
    with pytest.raises(pb.NonFiniteError, match="reward"):
        agent.observe([0], np.nan, False, False)
    play(agent, Walk(), 64)
    assert np.isfinite(agent.take_metrics()["value_loss"])


def test_it_continues_exactly_from_its_file(tmp_path: Path) -> None:
    first, second = pb.Agent("ppo", Walk(), seed=1, **PPO), pb.Agent("ppo", Walk(), seed=2, **PPO)
    play(first, Walk(), 80)
    first.save(tmp_path / "agent.safetensors")
    second.load(tmp_path / "agent.safetensors")
    for agent in (first, second):
        play(agent, Walk(), 64, seed=5)
    assert state_of(first) == state_of(second)
