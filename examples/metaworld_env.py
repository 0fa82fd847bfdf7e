"""Meta-World's goals as the tasks of one environment, for examples/maml_metaworld.py.

Three quarters of a step of Meta-World go on its observation and its reward, and a reset costs twenty steps.
So an action is held for several steps, of which only the last is looked at, and all of a goal's episodes
share one simulator and one reset. The physics are Meta-World's, to its solver's tolerance.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import gymnasium
import mujoco
import numpy as np

REPEAT = 5
"""How many of Meta-World's steps an action lasts."""

Goal = tuple[Any, Any]
"""A simulator's class, and one of Meta-World's Task objects."""

_PHYSICS = mujoco.mjtState.mjSTATE_INTEGRATION


class _Simulator:
    """It takes up any episode of its kind from the state of the physics."""

    def __init__(self, kind: Any) -> None:
        self.env = kind()
        self._task: Any = None

    @staticmethod
    @functools.cache
    def of(kind: Any) -> "_Simulator":
        return _Simulator(kind)

    def start(self, task: Any) -> tuple[Any, Any]:
        """The first state and observation, which depend on the task alone."""
        if task != self._task:
            self.env.set_task(task)
            observation, _ = self.env.reset()
            self._task, self._start = task, (self._state(), observation)
        return self._start

    def advance(self, task: Any, state: Any, action: Any) -> tuple[Any, Any, float]:
        """The next state, and the observation and the reward there."""
        self.start(task)
        env = self.env
        mujoco.mj_setState(env.model, env.data, state, _PHYSICS)
        hand, move = env.data.mocap_pos[0], action[:3] * env.action_scale
        env.data.ctrl[:] = action[3], -action[3]
        for _ in range(REPEAT - 1):
            np.minimum(np.maximum(hand + move, env.mocap_low), env.mocap_high, out=hand)
            mujoco.mj_step(env.model, env.data, env.frame_skip)
        env.curr_path_length = 0
        observation, reward, *_ = env.step(action)
        return self._state(), observation, float(reward)

    def _state(self) -> Any:
        state = np.empty(mujoco.mj_stateSize(self.env.model, _PHYSICS))
        mujoco.mj_getState(self.env.model, self.env.data, state, _PHYSICS)
        return state


class MetaWorld(gymnasium.Env[Any, Any]):
    """A task is a goal's position in the list.

    The policy sees how the hand and the object have moved, and where the object is from the hand. Unlike
    places on the table, these mean the same in every task, so that one skill serves several.
    """

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (16,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (4,))

    def __init__(self, goals: list[Goal]) -> None:
        self.task_space = gymnasium.spaces.Discrete(len(goals))
        self._goals = goals
        self._kind, self._task = goals[0]

    def set_task(self, task: int) -> None:
        self._kind, self._task = self._goals[task]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self._state, self._first = _Simulator.of(self._kind).start(self._task)
        self._latest = self._first
        return self._look_at(self._first), {}

    def step(self, action: Any) -> Any:
        self._state, observation, reward = _Simulator.of(self._kind).advance(self._task, self._state, action)
        # Rewards grow a hundredfold as a task is solved, and its first stages must count too.
        return self._look_at(observation), math.log(reward + 0.1), False, False, {}

    def play(self, act: Callable[[Any], Any]) -> tuple[bool, float]:
        """A whole episode with no short cuts: whether any step succeeds, and Meta-World's own return."""
        seen, env = self.reset()[0], _Simulator.of(self._kind).env
        succeeded, total = False, 0.0
        env.reset()
        for _ in range(env.max_path_length // REPEAT):
            action = act(seen)
            for _ in range(REPEAT):
                observation, reward, _, _, info = env.step(action)
                succeeded, total = succeeded or bool(info["success"]), total + float(reward)
            seen = self._look_at(observation)
        return succeeded, total

    def _look_at(self, observation: Any) -> Any:
        before, self._latest = self._latest, observation
        hand, opening, thing = observation[:3], observation[3:4], observation[4:7]
        since_start = hand - self._first[:3], thing - self._first[4:7]
        lengths = [thing - hand, *since_start, 2 * (hand - before[:3]), 2 * (thing - before[4:7])]
        # A network barely notices centimetres, so it is given decimetres.
        return np.concatenate([10 * np.concatenate(lengths), 2 * opening - 1])
