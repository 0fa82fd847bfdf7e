"""An agent that the user wrote in Python, as the library calls it. binding/own_agent.cpp is its side."""

import dataclasses
import functools
import inspect
import keyword
import math
import tomllib
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _networks
from pullback._core import InputError, Tensor, Variable
from pullback._masks import alternatives
from pullback._object_state import ObjectState
from pullback._origin import plain_name
from pullback._spaces import Box, Discrete, Rows, floats_in
from pullback._spec import Spaces

MakeAgent: TypeAlias = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Spec:
    """What an agent of your own is built for."""

    envs: int
    observation_size: int
    action_size: int
    low: Rows
    high: Rows
    choices: tuple[int, ...]
    """The alternatives of each choice, which are numbered from 0. A Box has none."""


class Transitions(NamedTuple):
    """One step, with a row for each environment. One that spent the step on a reset is left out."""

    observations: Rows
    actions: Rows
    rewards: Rows
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    next_observations: Rows
    """Where each action led, before any reset."""
    environments: NDArray[np.int64]


@dataclasses.dataclass
class _Tally:
    updates: int = 0
    totals: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # A sum and a count
    has_been_taken: bool = False


class _Adapter:
    def __init__(
        self, make: MakeAgent, spaces_json: str, count: int, seed: int, texts: Mapping[str, str]
    ) -> None:
        spaces = Spaces.from_json(spaces_json)
        self._action = spaces.action
        action, choices = spaces.action, tuple(alternatives(spaces.action))
        each = [] if isinstance(action, Box) else [action] if isinstance(action, Discrete) else action.each
        self._starts = np.array([one.start for one in each] or 0, np.float32)
        low, high = (
            (action.low, action.high)
            if isinstance(action, Box)
            else ([0] * len(each), [n - 1 for n in choices])
        )
        self._spec = Spec(
            count,
            spaces.observation.size,
            floats_in(action),
            np.array(low, np.float32),
            np.array(high, np.float32),
            choices,
        )
        self._is_masked, self._tally = spaces.is_masked, _Tally()
        self._agent = self._build(make, seed, texts)
        module = type(self._agent).__module__
        self._states = {"agent": ObjectState(self._agent, module), "tally": ObjectState(self._tally, module)}
        self._is_ready = getattr(self._agent, "ready", lambda: True)

    def _build(self, make: MakeAgent, seed: int, texts: Mapping[str, str]) -> Any:
        options = {
            name + "_" * keyword.iskeyword(name): tomllib.loads(f"value = {text}")["value"]
            for name, text in texts.items()
        }
        try:
            inspect.signature(make).bind(self._spec, seed, **options)
        except TypeError as error:
            raise InputError(f"an agent is made from (spec, seed, **options), but this one {error}") from None
        agent = make(self._spec, seed, **options)
        for member in ("act", "observe", "update", "policy", "weights"):
            if not hasattr(agent, member):
                raise InputError(
                    f"an agent needs act, observe, update, policy and weights, but has no {member}"
                )
        if not isinstance(agent.weights, Mapping) or not all(
            isinstance(each, Variable) for each in agent.weights.values()
        ):
            raise InputError("an agent's weights must be a dict of variables, as from pullback.parameters")
        if self._is_masked and "mask" not in inspect.signature(agent.act).parameters:
            raise InputError("this environment has action masks, so the agent needs act(observations, mask)")
        return agent

    def act(self, rows: Tensor) -> Tensor:
        spec, given = self._spec, rows.numpy()
        self._observations = given[:, : spec.observation_size]
        masks = {"mask": given[:, spec.observation_size :] != 0} if self._is_masked else {}
        result = self._agent.act(self._observations, **masks)
        actions = np.asarray(result.numpy() if isinstance(result, Tensor) else result, np.float32)
        shape = (spec.envs, spec.action_size)
        if actions.shape != shape and (actions.shape, spec.action_size) != (shape[:1], 1):
            raise InputError(f"act must return actions of shape {shape}, but returned {actions.shape}")
        actions = actions.reshape(shape)
        self._actions = actions if spec.choices else np.minimum(np.maximum(actions, spec.low), spec.high)
        return Tensor(self._actions + self._starts)

    def observe(self, *outcome: Tensor) -> bool:
        rewards, terminated, truncated, led_to = (each.numpy() for each in outcome)
        real = np.flatnonzero(~(terminated & truncated))
        if len(real) == 0:
            return False
        fields = (
            self._observations,
            self._actions,
            rewards,
            terminated,
            truncated,
            led_to[:, : self._spec.observation_size],
        )
        self._agent.observe(Transitions._make([*(each[real] for each in fields), real]))
        return bool(self._is_ready())

    def update(self, progress: float) -> bool:
        if hasattr(self._agent, "set_progress"):
            self._agent.set_progress(progress)
        tally = self._tally
        tally.updates += 1
        for name, value in (self._agent.update() or {}).items():
            if name not in tally.totals and tally.has_been_taken:
                warnings.warn(
                    f"metrics.csv was begun without a column for {name}, so that is left out", stacklevel=1
                )
                continue
            total = tally.totals.setdefault(name, [0, 0])
            total[:] = total[0] + float(value), total[1] + 1
        return True

    def updates(self) -> int:
        return self._tally.updates

    def take_metrics(self) -> list[tuple[str, float]]:
        tally = self._tally
        means = [
            (name, total / count if count else math.nan) for name, (total, count) in tally.totals.items()
        ]
        tally.totals, tally.has_been_taken = {name: [0, 0] for name in tally.totals}, True
        return means

    def learned(self) -> dict[str, Variable]:
        return {_networks.within("actor", name): each for name, each in self._agent.weights.items()}

    def save(self) -> dict[str, Tensor]:
        return {
            f"{name}.{part}": each
            for name, state in self._states.items()
            for part, each in state.save().items()
        }

    def restore(self, saved: dict[str, Tensor]) -> bool:
        for name, state in self._states.items():
            state.restore({part: saved[f"{name}.{part}"] for part in ("tree", "data")})
        return True

    def network(self, name: str, _inputs: int, _outputs: int) -> tuple[Any, Any, int]:
        return _networks.of_policy(self._agent.policy, self._agent.weights, self._action, name)


def name_of(make: MakeAgent) -> str:
    return plain_name(getattr(make, "__name__", type(make).__name__))


def for_library(make: MakeAgent | None) -> Callable[..., Any] | None:
    return None if make is None else functools.partial(_Adapter, make)
