"""What the library needs to know of a Gymnasium environment, and the few calls that it makes on one."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from pullback import _core
from pullback._core import InputError
from pullback._origin import Origin, name_of, refuse_statistics
from pullback._spaces import OLD_GYM, Box, Discrete, chosen_from
from pullback._spec import Spaces

MakeEnvironment: TypeAlias = Callable[[], Any]
_NO_SEED = f"reset() must take a seed and options; {OLD_GYM}"


def is_vector(env: Any) -> bool:
    return hasattr(env, "num_envs") and not callable(env)


def _attribute(env: Any, name: str) -> Any:
    """Gymnasium's wrappers do not pass on what they do not know."""
    try:
        return env.get_wrapper_attr(name) if hasattr(env, "get_wrapper_attr") else getattr(env, name)
    except AttributeError:
        return None


def mask_method(env: Any) -> Callable[[], Any] | None:
    method = _attribute(env, "action_masks")
    return method if callable(method) else None


def mask_in(info: Any) -> Any:
    return info.get("action_mask") if isinstance(info, Mapping) else None


@dataclasses.dataclass(frozen=True)
class Description:
    name: str
    spaces: Spaces
    tasks: Box | Discrete | None
    max_steps: int
    vector: tuple[int, bool] | None = None
    """A vector environment's size, and whether it resets in a step of its own."""

    @staticmethod
    def of(env: Any, with_tasks: bool) -> "Description":
        if hasattr(env, "observe") and "generator" in inspect.signature(env.reset).parameters:
            raise InputError(
                "an environment in tensors must be a subclass of TensorEnv, and takes no workers"
            )
        if is_vector(env):
            raise InputError(f"a {type(env).__name__} steps its own environments, so it takes no workers")
        for needed in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(env, needed):
                raise InputError(f"the function returned a {type(env).__name__}, which has no {needed}")
        refuse_statistics(env)
        spaces = Spaces.of(env.observation_space, env.action_space, Origin.of(env))
        parameters = inspect.signature(env.reset).parameters
        if "seed" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            raise InputError(_NO_SEED)
        if not with_tasks:
            return Description(name_of(env), spaces, None, 0)
        if _attribute(env, "task_space") is None or not callable(_attribute(env, "set_task")):
            raise InputError("this algorithm needs an environment with a task_space and set_task(task)")
        tasks = chosen_from(_attribute(env, "task_space"), "the task space")
        if not isinstance(tasks, Box | Discrete):
            raise InputError("the task space must be a Box or a Discrete")
        limit = _attribute(env, "_max_episode_steps")  # TimeLimit has no public name for it.
        return Description(name_of(env), spaces, tasks, int(limit or 0))

    def native(self) -> _core.Spec:
        spec = self.spaces.native()
        spec.max_steps = self.max_steps
        if self.tasks is not None:
            spec.task = self.tasks.native()
        if self.vector is not None:
            spec.become_vector(self.vector[1])
        return spec


@dataclasses.dataclass(frozen=True)
class Request:
    """What a run asks of its environments."""

    make: MakeEnvironment
    with_tasks: bool
    like: Spaces | None = None
    """Those of stored weights, whose parts may be in another order."""
    is_for_scoring: bool = False
    is_same_run: bool = False
    """A run goes on with masks, or without, as it began."""

    def fitted(self, found: Description, has_masks: Callable[[], bool]) -> Description:
        is_masked = self.like.is_masked if self.like and self.is_same_run else has_masks()
        spaces = dataclasses.replace(found.spaces.in_order_of(self.like), is_masked=is_masked)
        return dataclasses.replace(found, spaces=spaces)


def gives_masks(env: Any, description: Description) -> bool:
    """Only a reset can show whether there is one in the info."""
    if isinstance(description.spaces.action, Box):
        return False
    if mask_method(env) is not None:
        return True
    return mask_in(trial_reset(env, description)) is not None


def trial_reset(env: Any, description: Description) -> dict[str, Any]:
    if (tasks := description.tasks) is not None:
        set_task(env, tasks, [0] if isinstance(tasks, Discrete) else np.clip(0, tasks.low, tasks.high))
    return reset(env, 0)[1]


def set_task(env: Any, tasks: Box | Discrete, task: Any) -> None:
    chosen = tasks.unflatten(task)  # The library numbers tasks from 0.
    _attribute(env, "set_task")(chosen + tasks.start if isinstance(tasks, Discrete) else chosen)


def reset(env: Any, seed: int) -> tuple[Any, dict[str, Any]]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:  # Within a wrapper
        if "unexpected keyword argument 'seed'" in str(error):
            raise InputError(_NO_SEED) from error
        raise
    if not isinstance(result, tuple) or len(result) != 2 or not isinstance(result[1], dict):
        raise InputError(f"reset() must return (observation, info); {OLD_GYM}")
    return result


def close(env: Any) -> None:
    if hasattr(env, "close"):
        env.close()
