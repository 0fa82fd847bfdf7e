"""The library's agents, in a loop that the user owns."""

import dataclasses
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pullback import _core, _settings
from pullback._core import InputError, Tensor, Variable
from pullback._description import mask_in, mask_method
from pullback._networks import MakeNetwork, for_library
from pullback._origin import Origin, layers_of, refuse_statistics
from pullback._policy import Policy, Trained
from pullback._spaces import Box, Rows
from pullback._spec import Spaces
from pullback._vector import Vector, masks_method, spaces_of


class Agent:
    """A learner for one Gymnasium environment or a vector of them. It never steps or resets them.

        observation, _ = env.reset(seed=1)
        for _ in range(steps):
            step = env.step(agent.act(observation))
            agent.observe(*step)
            observation = env.reset()[0] if step[2] or step[3] else step[0]
            if agent.ready():
                agent.update()

    `options` are the algorithm's, as for `train`, but no preset applies. If one has a schedule, call
    `set_progress` before each update. `threads` share the updates; by default there is one for each core.

    It obeys the environment's action_masks(). For masks from anywhere else, give `act` one at every step.
    """

    def __init__(
        self,
        algorithm: str,
        env: Any,
        *,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
        network: MakeNetwork | None = None,
        **options: Any,
    ) -> None:
        if _core.needs_tasks(algorithm):
            raise InputError(
                f"{algorithm} chooses the tasks that it plays, so it needs train() to own the loop"
            )
        if any(name.lower() == "envs" for name in options):
            raise InputError(
                "an Agent has as many environments as the one it is given; use a vector environment"
            )
        self._batch: tuple[int, ...] = ()
        self._vector: Vector | None = None
        self._resetters: list[Any] = []
        if hasattr(env, "num_envs"):
            self._vector, self._batch = Vector(env), (env.num_envs,)
            self._vector.refuse_idle_steps()
            self._spaces = spaces_of(env)
        else:
            refuse_statistics(env)
            self._spaces = Spaces.of(env.observation_space, env.action_space, Origin.of(env))
            self._resetters = [each for each in layers_of(env) if type(each).__name__ == "Autoreset"]
        self._ask_for_mask = (
            None
            if isinstance(self._spaces.action, Box)
            else (masks_method if self._batch else mask_method)(env)
        )
        self._spaces = dataclasses.replace(self._spaces, is_masked=self._ask_for_mask is not None)
        self._is_new = True
        own_network = for_library(network, options)
        self._count = self._batch[0] if self._batch else 1
        threads = _core.usable_cores() if threads is None else threads
        settings = _settings.as_text({"seed": seed, "threads": threads, **options})
        self._build: Callable[[Spaces], _core.Agent] = lambda spaces: _core.Agent(
            algorithm, spaces.native(), self._count, settings, device, own_network
        )
        self._agent: _core.Agent = self._build(self._spaces)
        self._acted_on: Rows = np.empty(0, np.float32)
        self._lock = threading.Lock()  # An update runs without the GIL.

    def act(self, observation: Any, mask: Any = None) -> Any:
        """An exploring action, in the form that env.step takes."""
        if any(wrapper.autoreset for wrapper in self._resetters):
            raise InputError(
                "the episode has ended, so the wrapper Autoreset would spend the next step on a reset, which "
                "the agent would learn from as if it were real; call env.reset() first"
            )
        rows = self._spaces.observation.flatten(observation, self._batch, "the observation")
        if mask is None and self._ask_for_mask is not None:
            mask = self._ask_for_mask()
        with self._lock:
            self._fit_masks(is_masked=mask is not None)
            given = self._spaces.with_mask(rows, mask)
            actions = self._agent.act(Tensor(given.reshape(self._count, -1))).numpy()
            self._acted_on, self._is_new = rows, False
        if self._vector is not None:
            self._vector.note_start_of_step()
        return self._spaces.action.unflatten(actions if self._batch else actions[0], self._batch)

    def _fit_masks(self, *, is_masked: bool) -> None:
        """The first step decides."""
        if is_masked == self._spaces.is_masked:
            return
        if not self._is_new:
            raise InputError(
                f"this agent began {'without' if is_masked else 'with'} action masks, and must go on so"
            )
        spaces = dataclasses.replace(self._spaces, is_masked=is_masked)
        agent = self._build(spaces)
        agent.take_over(self._agent)
        self._agent, self._spaces = agent, spaces

    def observe(
        self,
        observation: Any,
        reward: Any,
        terminated: Any,
        truncated: Any,
        info: Any = None,
    ) -> None:
        """Takes what env.step returned for the latest action.

        A vector environment that resets itself puts each last observation in `info`, so pass that too.
        After a `NonFiniteError`, call it again, or give the step up and `act`.
        """
        space = self._spaces.observation
        rows = space.flatten(observation, self._batch, "the observation").reshape(self._count, -1)
        rewards, ended, cut = (
            Box(()).flatten(values, self._batch, what).reshape(self._count)
            for values, what in ((reward, "the reward"), (terminated, "terminated"), (truncated, "truncated"))
        )
        if self._vector is not None:
            self._vector.restore_last_observations(rows, self._acted_on, ended, cut, info, space)
        if (
            mask_in(info) is not None
            and not self._spaces.is_masked
            and not isinstance(self._spaces.action, Box)
        ):
            warnings.warn(
                'the info has an action_mask; to obey it, call act(observation, info["action_mask"])',
                stacklevel=2,
            )
        rows = self._spaces.with_mask(rows, None)  # No value depends on the mask.
        with self._lock:
            self._agent.observe(Tensor(rewards), Tensor(ended), Tensor(cut), Tensor(rows))

    def abandon_step(self) -> None:
        """Forgets an action that will have no outcome, as when env.step raised, so that `act` may follow."""
        with self._lock:
            self._agent.abandon_step()

    def ready(self) -> bool:
        """Whether it has seen enough for an update."""
        with self._lock:
            return self._agent.ready()

    def set_progress(self, progress: float) -> None:
        """Tells its schedules how far training has come, from 0 to 1."""
        with self._lock:
            self._agent.set_progress(progress)

    def update(self) -> None:
        """Learns from what it has seen. Once it is ready, this must come before the next `act`."""
        with self._lock:
            self._agent.update()

    def take_metrics(self) -> dict[str, float]:
        """Means over the updates since the last call."""
        with self._lock:
            return self._agent.take_metrics()

    def policy(self) -> Policy:
        """A snapshot of its deterministic behaviour."""
        with self._lock:
            return Policy(self._agent.policy())

    def save(self, file: str | os.PathLike[str]) -> None:
        """Between steps, writes all that is needed to continue exactly. `Policy.load` reads the file too."""
        _core.require_place_for_output(file)
        with self._lock:
            self._agent.save(file)

    def load(
        self, path: str | os.PathLike[str], *, weights_only: bool = False, allow_changed: Iterable[str] = ()
    ) -> None:
        """Takes such a file, a checkpoint or a run's folder, with the same options but the seed.

        With `weights_only` it takes only what was learned, which best.safetensors holds too, and needs only
        the same networks. `allow_changed` is as for `train`.
        """
        trained = Trained.load(Path(path))
        spaces = self._spaces.in_order_of(trained.spaces)
        if not weights_only:
            spaces = dataclasses.replace(spaces, is_masked=trained.spaces.is_masked)
        trained.require_fit(spaces, allow_changed)
        with self._lock:
            agent = self._agent if spaces == self._spaces else self._build(spaces)
            agent.load_weights(path) if weights_only else agent.load(path)
            self._agent, self._spaces, self._is_new = agent, spaces, self._is_new and weights_only
        if not spaces.is_masked:
            self._ask_for_mask = None

    @property
    def state(self) -> dict[str, Variable]:
        """The variables that `save` writes."""
        return self._agent.state()
