"""The library's SPDL teacher, with the interface of TeachMyAgent's."""

import dataclasses
import os
import secrets
import warnings
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pullback import _core
from pullback._arguments import checked_seed
from pullback._core import InputError, Tensor

_Doubles: TypeAlias = NDArray[np.float64]
_CG_PARAMETERS = ("n_epochs_line_search", "n_epochs_cg", "cg_damping", "cg_residual_tol")


def _doubles(values: Any) -> _Doubles:
    # PyTorch will not hand NumPy a tensor that requires gradients.
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, np.float64)


def _flat(values: Any) -> list[float]:
    return _doubles(values).ravel().tolist()


def _whole(number: float, name: str) -> int:
    if number != int(number):
        raise InputError(f"{name} must be a whole number, but is {number}")
    return int(number)


@dataclasses.dataclass
class PercentageAlphaFunction:
    """From update `offset` on, makes the penalty for missing the target this share of the performance."""

    offset: int
    percentage: float

    def __call__(self, iteration: int, average_reward: float, kl_divergence: float) -> float:
        offset = _whole(self.offset, "offset")
        return _core.percentage_alpha(
            offset, self.percentage, iteration, float(average_reward), float(kl_divergence)
        )


class SelfPacedTeacher:
    """Self-paced deep reinforcement learning (Klink et al., 2020), as TeachMyAgent's controller expects it.

    For each episode, call `sample_task`, `record_initial_state`, `step_update` on every step, and then
    `episodic_update`. Environments that run side by side each pass their own `environment` number.

    Before the first update, set `value_estimator` to a function from an array of initial states to the
    student's value of each. `reference=True` reproduces TeachMyAgent's update, with its faults.
    """

    def __init__(
        self,
        mins: ArrayLike,
        maxs: ArrayLike,
        seed: int | None,
        env_reward_lb: float | None,
        env_reward_ub: float | None,
        update_frequency: int,
        update_offset: int,
        alpha_function: Callable[[int, float, float], float],
        initial_dist: Mapping[str, ArrayLike] | None = None,
        target_dist: Mapping[str, ArrayLike] | None = None,
        max_kl: float = 0.1,
        std_lower_bound: ArrayLike | None = None,
        kl_threshold: float | None = None,
        cg_parameters: Mapping[str, float] | None = None,
        use_avg_performance: bool = False,
        max_context_buffer_size: int = 1000,
        reset_contexts: bool = True,
        discount_factor: float = 0.99,
        *,
        reference: bool = False,
    ) -> None:
        self.mins, self.maxs = np.array(mins), np.array(maxs)
        self.seed = secrets.randbits(32) if seed is None else checked_seed(seed)
        self.random_state = np.random.RandomState(self.seed % 2**32)
        self.env_reward_lb, self.env_reward_ub = env_reward_lb, env_reward_ub
        self.alpha_function = alpha_function
        self.value_estimator: Callable[[NDArray[Any]], Any] = _no_estimator
        self.step_counter = self.algorithm_iterations = 0
        self.bk: dict[str, list[Any]] = {
            key: [] for key in ("mean", "covariance", "steps", "algo_iterations", "kl")
        }
        self._state_like: NDArray[Any] = np.zeros(0, bool)  # Its type holds every state so far.

        searching = dict(cg_parameters or {})
        for name, value in searching.items():
            if name not in _CG_PARAMETERS:
                raise InputError(f"cg_parameters has no '{name}'; it takes {', '.join(_CG_PARAMETERS)}")
            searching[name] = _whole(value, name) if name.startswith("n_") else float(value)
        self._settings: dict[str, Any] = {
            "seed": self.seed,
            "initial": tuple(map(_flat, self.get_or_create_dist(initial_dist, mins, maxs, subspace=True))),
            "target": tuple(map(_flat, self.get_or_create_dist(target_dist, mins, maxs, subspace=False))),
            "update_frequency": _whole(update_frequency, "update_frequency"),
            "update_offset": _whole(update_offset, "update_offset"),
            "use_avg_performance": bool(use_avg_performance),
            "discount_factor": float(discount_factor),
            "max_kl": float(max_kl),
            "std_lower_bound": [] if std_lower_bound is None else _flat(std_lower_bound),
            "kl_threshold": None if std_lower_bound is None else kl_threshold,
            "max_context_buffer_size": _whole(max_context_buffer_size, "max_context_buffer_size"),
            "reset_contexts": bool(reset_contexts),
            "reference": bool(reference),
            **searching,
        }
        self._teacher = self._build()

    def _build(self) -> _core.Teacher:
        owner = weakref.proxy(self)  # Python's collector could not see a cycle that ran through C++.
        return _core.Teacher(
            bounds=self._bounds(),
            alpha=lambda *arguments: _doubles(owner.alpha_function(*arguments)).item(),
            value_estimator=lambda states: owner._estimate(states),
            **self._settings,
        )

    def _bounds(self) -> _core.TaskBounds:
        return _core.TaskBounds(_flat(self.mins), _flat(self.maxs))

    def _estimate(self, rows: Tensor) -> Tensor:
        states = rows.numpy().astype(self._state_like.dtype).reshape(-1, *self._state_like.shape)
        values = self.value_estimator(states)
        if values is None:
            raise InputError(
                "the teacher needs a value_estimator that returns a value for each initial state"
            )
        return Tensor(_doubles(values).ravel())

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds all that is needed to continue exactly, but for the `value_estimator`."""
        return self.__dict__ | {"_teacher": self._teacher.save(), "value_estimator": _no_estimator}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._teacher = self._build()
        self._teacher.restore(state["_teacher"])

    # Episodes

    def sample_task(self, *, environment: int = 0) -> NDArray[np.float32]:
        """A draw from the present distribution, clipped to the bounds."""
        return np.array(self._teacher.sample_task(environment), np.float32)

    def record_initial_state(
        self, task: ArrayLike, initial_state: ArrayLike, *, environment: int = 0
    ) -> None:
        """Keeps a copy of the episode's first observation, whose value will stand for the task's."""
        state = np.asarray(initial_state)
        self._teacher.record_initial_state(_flat(state), environment)
        self._state_like = np.zeros(state.shape, np.result_type(state.dtype, self._state_like.dtype))

    def step_update(
        self, state: Any, action: Any, reward: ArrayLike, next_state: Any, done: Any, *, environment: int = 0
    ) -> None:
        """Counts a step and its reward, and updates the distribution when that is due."""
        result = self._teacher.step_update(_doubles(reward).item(), environment)
        self.step_counter += 1
        if result == "no_episodes":
            warnings.warn("the teacher skipped an update, because no episode had ended", stacklevel=2)
        elif result != "not_due":
            self.algorithm_iterations += 1
            entry = (
                self.mean,
                self.covariance,
                self.step_counter,
                self.algorithm_iterations,
                self.target_context_kl(),
            )
            for log, value in zip(self.bk.values(), entry, strict=True):
                log.append(value)
            if result == "rejected" and self.target_context_kl() > self._settings["max_kl"]:
                warnings.warn("no step passed the teacher's line search, short of its target", stacklevel=2)

    def episodic_update(self, task: ArrayLike, reward: Any, is_success: Any, *, environment: int = 0) -> None:
        """Ends the episode. Its return is the one that `step_update` has summed."""
        self._teacher.episodic_update(_flat(task), environment)

    # The distribution

    @property
    def mean(self) -> _Doubles:
        """The present distribution's."""
        return self._teacher.moments()[0].numpy()

    @property
    def covariance(self) -> _Doubles:
        """The present distribution's."""
        return self._teacher.moments()[1].numpy()

    def target_context_kl(self, numpy: bool = True) -> np.float64:
        """The KL divergence of the present distribution from the target. It is a NumPy number either way."""
        return np.float64(self._teacher.target_kl())

    def non_exploratory_task_sampling(self) -> dict[str, Any]:
        """A draw for a plot or a test, which leaves no trace in training."""
        task = np.array(self._teacher.non_exploratory_task(), np.float32)
        return {"task": task, "infos": {"bk_index": self.algorithm_iterations - 1, "task_infos": None}}

    def is_non_exploratory_task_sampling_available(self) -> bool:
        """Always."""
        return True

    def dump(self, dump_dict: dict[str, Any]) -> dict[str, Any]:
        """Adds the lists mean, covariance, steps, algo_iterations and kl, with an entry for each update."""
        dump_dict.update(self.bk)
        return dump_dict

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the distribution alone, as TeachMyAgent does: a .npy file of float32."""
        self._teacher.save_weights(path)

    def load(self, path: str | os.PathLike[str]) -> None:
        """Replaces the distribution alone, from such a file."""
        self._teacher.load_weights(path)

    # The box of tasks

    def create_dist_from_bounds(
        self, mins: ArrayLike, maxs: ArrayLike, subspace: bool
    ) -> tuple[_Doubles, _Doubles]:
        """A mean and a covariance: narrow and anywhere in the box, or else covering it."""
        seed = int(self.random_state.randint(2**31)) if subspace else 0
        mean, variances = _core.TaskBounds(_flat(mins), _flat(maxs)).default_moments(bool(subspace), seed)
        return np.array(mean), np.diag(variances)

    def get_or_create_dist(
        self,
        dist_dict: Mapping[str, ArrayLike] | None,
        mins: ArrayLike,
        maxs: ArrayLike,
        subspace: bool = False,
    ) -> tuple[ArrayLike, ArrayLike]:
        """The "mean" and the "variance" that are given, or else those of `create_dist_from_bounds`."""
        if dist_dict is None:
            return self.create_dist_from_bounds(mins, maxs, subspace)
        return dist_dict["mean"], dist_dict["variance"]

    def rescale_task(self, task: ArrayLike, original_space: tuple[float, float] = (0, 1)) -> _Doubles:
        """Maps each coordinate linearly from `original_space` onto its bounds, and saturates."""
        return np.array(self._bounds().rescale(_flat(task), *original_space))

    def inverse_rescale_task(self, task: ArrayLike, original_space: tuple[float, float] = (0, 1)) -> _Doubles:
        """The reverse of `rescale_task`."""
        return np.array(self._bounds().inverse_rescale(_flat(task), *original_space))


def _no_estimator(states: NDArray[Any]) -> None:
    return None
