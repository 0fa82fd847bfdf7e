"""A run's life: training, resuming, loading and scoring. The folders are those of the pullback command."""

import contextlib
import csv
import dataclasses
import math
import os
import signal
import sys
import threading
import tomllib
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pullback import _core, _exit, _settings
from pullback._callbacks import Callback, Progress
from pullback._core import Error, InputError
from pullback._networks import MakeNetwork, for_library
from pullback._players import Environments, MakeEnvironment, Request
from pullback._policy import Policy, Trained
from pullback._spaces import Box, Discrete, Rows
from pullback._workers import Workers

_Path: TypeAlias = str | os.PathLike[str]
_Source: TypeAlias = Environments | Workers


@contextlib.contextmanager
def _opened(
    env: Any,
    algorithm: str,
    workers: int,
    trained: Trained | None,
    *,
    scores: bool = False,
    is_same_run: bool = False,
) -> Iterator[_Source | None]:
    """The environments that a function makes, or None for a built-in one."""
    if isinstance(env, str):
        if workers != 0:
            raise InputError("workers need env to be a function; built-in environments use threads")
        yield None
        return
    if not callable(env):
        raise InputError(
            f"env is a {type(env).__name__}, but must be a built-in name or a function that makes an "
            'environment, such as lambda: gymnasium.make("Hopper-v5")'
        )
    request = Request(
        env, _core.needs_tasks(algorithm), None if trained is None else trained.spaces, scores, is_same_run
    )
    source = Environments(request) if workers == 0 else Workers(request, workers)
    with contextlib.closing(source):
        yield source


def _supply(config: _core.Config, source: _Source) -> None:
    config.supply(source.description.native(), source.player, not isinstance(source, Environments))


@contextlib.contextmanager
def _reopened(
    folder: Path,
    env: Any,
    workers: int,
    allow_changed: Iterable[str],
    network: MakeNetwork | None,
    *,
    resumes: bool = False,
) -> Iterator[tuple[_core.Config, _Source | None]]:
    """A run's config, with its environments again."""
    config = _core.Config.of_run(folder)
    config.set_network(for_library(network, {}))
    if isinstance(env, str) and _core.Config(config.algorithm, env).environment != config.environment:
        raise InputError(f"{folder} trained on {config.environment}, not on the built-in {env}")
    if config.is_built_in and callable(env):
        raise InputError(f"{folder} trained on the built-in {config.environment}, so it takes no env")
    trained = Trained.load(folder) if callable(env) else None
    with _opened(
        config.environment if env is None else env,
        config.algorithm,
        workers,
        trained,
        scores=not resumes,
        is_same_run=True,
    ) as source:
        if source is not None and trained is not None:
            trained.require_fit(source.description.spaces, allow_changed, is_same_run=resumes)
            _supply(config, source)
        yield config, source


def _ranks_of(comm: Any) -> _core.Ranks:
    if comm is None:
        return _core.Ranks()
    if not hasattr(comm, "Is_intra") or not comm or not comm.Is_intra():
        raise InputError(f"comm must be an mpi4py intracommunicator, such as MPI.COMM_WORLD, not {comm!r}")
    return _core.Ranks(comm)


def _from_here(named: Path, absolute: Path) -> Path:
    with contextlib.suppress(OSError):  # The working directory may be gone.
        if named.absolute() == absolute:
            return named
    return absolute


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """What a meta-learner made of one task."""

    policy: Policy
    returns: list[float]
    """The mean return with sampled actions: before adapting, and after each measured step."""


class Run:
    """A run's folder, and the policy that it held when `train`, `resume` or `load` returned this."""

    def __init__(
        self,
        folder: Path,
        env: MakeEnvironment | str | None,
        allow_changed: Iterable[str] = (),
        network: MakeNetwork | None = None,
        home: Path | None = None,
    ) -> None:
        self._named, self._found_at = folder, (home or Path.cwd()) / folder
        self.policy = Policy.load(self.folder)
        self._env, self._allow_changed, self._network = env, allow_changed, network

    @property
    def folder(self) -> Path:
        """As it was named, unless the working directory has since changed."""
        return _from_here(self._named, self._found_at)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The deterministic action for an observation, in the form that env.step takes."""
        return self.policy.act(observation, mask)

    def step(self, observation: Any, state: ArrayLike | None = None, mask: Any = None) -> tuple[Any, Rows]:
        """The same and the next state, for any policy. A state of None begins an episode."""
        return self.policy.step(observation, state, mask)

    def export(self, file: _Path, *, name: str = "policy") -> None:
        """Writes the policy as .onnx, .safetensors or .h, a C header whose functions begin with `name`."""
        self.policy.export(file, name=name)

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as in config.toml."""
        return tomllib.loads(_core.Config.of_run(self._found_at).to_toml())

    @property
    def metrics(self) -> dict[str, NDArray[np.float64]]:
        """The columns of metrics.csv, with NaN for an empty cell."""
        lines = (self._found_at / "metrics.csv").read_text().split("\n")
        columns = zip(*csv.reader(lines[:-1]), strict=True)  # A kill may have cut the last row short.
        return {name: np.array([float(cell or math.nan) for cell in cells]) for name, *cells in columns}

    def evaluate(
        self, episodes: int = 100, *, seed: int = 0, workers: int = 0, max_steps: int = 10_000
    ) -> dict[str, Any]:
        """Scores it on fresh episodes (for a meta-learner, tasks), with the keys of `pullback eval --json`.

        An environment from Python may have no time limit, so an episode of more than `max_steps` is an error.
        """
        with _reopened(self._found_at, self._env, workers, self._allow_changed, self._network) as (config, _):
            scores = _core.evaluate(config, self._found_at, episodes, seed, max_steps)
        return {name: value.numpy().tolist() for name, value in scores.items()}

    def adapt(
        self,
        task: ArrayLike,
        steps: int | None = None,
        *,
        seed: int = 0,
        measure: bool = True,
        workers: int = 0,
    ) -> Adaptation:
        """Takes inner steps on one task: by default 3, or as many as were trained if that is more.

        With `measure` it plays more episodes after the last step, only to know their return.
        """
        with _reopened(self._found_at, self._env, workers, self._allow_changed, self._network) as (
            config,
            source,
        ):
            tasks = None if source is None else source.description.tasks
            numbers = np.ravel(task).astype(float) - (tasks.start if isinstance(tasks, Discrete) else 0)
            policy, returns = _core.adapt(config, self._found_at, numbers.tolist(), steps, seed, measure)
        return Adaptation(Policy(policy), returns)


class _Training:
    """One call of `train` or `resume`."""

    def __init__(self, comm: Any, callbacks: Callback | Iterable[Callback], progress: bool) -> None:
        self._comm, self.ranks = comm, _ranks_of(comm)
        self._shows_progress = bool(progress) and self.ranks.is_first
        self._callbacks: list[Callback] = [callbacks] if callable(callbacks) else list(callbacks)
        self._stop = _core.StopRequest()
        _exit.stop_requests.add(self._stop)
        self.home = Path.cwd()  # An environment or a callback may change it.
        self._folder = Path()
        self._source: _Source | None = None

    def _on_start(self, folder: Path) -> None:
        self._folder = folder
        if self._source is not None:
            _core.replace_file(self.home / folder / "spaces.json", self._source.description.spaces.to_json())

    def _on_progress(self, now: _core.Progress) -> None:
        if not self._callbacks or not (metrics := now.metrics):
            return
        folder = _from_here(self._folder, self.home / self._folder)
        progress = Progress(
            folder,
            now.steps,
            now.total_steps,
            now.updates,
            now.seconds,
            now.mean_return,
            metrics,
            Policy(now.policy()),
        )
        for callback in self._callbacks:
            answer = callback(progress)
            if isinstance(answer, bool | np.bool_) and not answer:
                self._stop.make()

    def run(
        self,
        config: _core.Config,
        source: _Source | None,
        folder: _Path,
        init: _Path,
        resumes: bool,
        device: str,
        threads: int | None,
    ) -> None:
        self._folder, self._source = Path(folder), source
        with contextlib.ExitStack() as stack:
            for callback in self._callbacks:
                if hasattr(callback, "close"):
                    stack.callback(callback.close)
            if threading.current_thread() is threading.main_thread():
                self._stop.listen()
                stack.callback(self._stop.stop_listening)
            self._ended = _core.train(
                config, self.home, folder, init, resumes, device, threads, self.ranks, self._shows_progress,
                self._stop, self._on_start, self._on_progress,
            )  # fmt: skip

    def finish(
        self, env: MakeEnvironment | str | None, allow_changed: Iterable[str], network: MakeNetwork | None
    ) -> Run:
        """Returns on all ranks or on none, so that a script goes on in step."""
        self.ranks.together(self._tell_of_end)
        # This passes on the signal that was held back, on any rank, while the run saved.
        held = self._stop.stop_listening()
        if number := held if self._comm is None else max(self._comm.allgather(held)):
            signal.raise_signal(number)
        if self._ended is None:
            raise Error("it was interrupted before training began")
        runs: list[Run] = []
        self.ranks.together(lambda: runs.append(Run(self._folder, env, allow_changed, network, self.home)))
        return runs[0]

    def _tell_of_end(self) -> None:
        if self._ended is None:
            return
        self._folder, end = self._ended
        if not self.ranks.is_first:
            return
        messages = [] if self._shows_progress else end.warnings
        if end.restarted_episodes and end.steps > end.resumed_steps:
            messages.append(
                "the episodes in progress could not be played again, so the run resumed with new ones"
            )
        for message in messages:
            warnings.warn(message, stacklevel=4)
        if self._shows_progress and end.steps < end.total_steps:
            arguments = repr(str(_from_here(self._folder, self.home / self._folder))) + (
                "" if self._source is None else ", env"
            )
            print(f"Saved at step {end.steps}. To continue: pullback.resume({arguments})", file=sys.stderr)


def _given(**settings: int | None) -> dict[str, int]:
    return {name: value for name, value in settings.items() if value is not None}


def _new_config(algorithm: str, env: Any, source: _Source | None) -> _core.Config:
    if source is not None:
        is_discrete = not isinstance(source.description.spaces.action, Box)
        config = _core.Config(algorithm, source.description.name, is_discrete)
        _supply(config, source)
        return config
    try:
        return _core.Config(algorithm, env)
    except InputError as error:
        if str(error).startswith("unknown environment"):
            error.add_note(f"For one of Gymnasium's, pass lambda: gymnasium.make({env!r})")
        raise


def train(
    algorithm: str,
    env: MakeEnvironment | str,
    *,
    seed: int | None = None,
    steps: int | None = None,
    out: _Path | None = None,
    config: _Path | None = None,
    init: _Path | None = None,
    network: MakeNetwork | None = None,
    allow_changed: Iterable[str] = (),
    workers: int = 0,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool = True,
    **options: Any,
) -> Run:
    """Trains one of the algorithms that `pullback train` does, by its name.

    Ctrl-C saves the run and then raises KeyboardInterrupt. After any exception, `resume` continues.

    Args:
        env: A built-in name, or a function that returns a new Gymnasium environment each time.
        steps: Environment steps, rounded up to whole iterations.
        out: A folder that holds no run yet; by default a new one under out/.
        config: A TOML file of settings. Keyword arguments go over it.
        init: Another run's folder, or a policy's file, to start from its weights.
        network: Called with (name, inputs, outputs) for the actor and each critic, in the place of the MLP.
            It returns an object with init(generator) and __call__(weights, x), as `Mlp` has.
        allow_changed: The wrappers, by name, in which `env` is meant to differ from that run's, and
            "observation_space" for other bounds or types. Any other difference in them is refused.
        workers: How many processes step the environments from Python. With 0, this one does.
        threads: How many share the updates, and built-in environments; by default one for each core.
        comm: An mpi4py communicator, whose ranks all make this call and share the work. Only rank 0 writes,
            prints and calls back. An exception on one rank is raised on all.
        callbacks: Each gets a `Progress` for each row of metrics, and may return False to save and stop.
        progress: Whether to show it on standard error.
        options: The algorithm's, which `pullback.options` lists. Write lambda as lambda_.
    """
    training = _Training(comm, callbacks, progress)

    def start() -> None:
        trained = Trained.load(Path(init)) if init else None
        with _opened(env, algorithm, workers, trained) as source:
            if trained is not None and source is not None:
                trained.require_fit(source.description.spaces, allow_changed)
            settings = _new_config(algorithm, env, source)
            settings.set_network(for_library(network, options))
            if config is not None:
                settings.merge(training.home / config)
            _settings.apply(settings, options | _given(seed=seed, steps=steps))
            training.run(settings, source, out or "", init or "", False, device, threads)

    training.ranks.together(start)
    return training.finish(env, (), network)


def resume(
    folder: _Path,
    env: MakeEnvironment | str | None = None,
    *,
    steps: int | None = None,
    network: MakeNetwork | None = None,
    allow_changed: Iterable[str] = (),
    workers: int = 0,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool = True,
) -> Run:
    """Continues a run from its checkpoint, by default to its own total of steps. A finished one is left.

    A run on an environment from Python needs `env` again, with the same id, arguments and wrappers but for
    those that `allow_changed` names. One with its own `network` needs that again. The other
    arguments are as for `train`.
    """
    training = _Training(comm, callbacks, progress)

    def go_on() -> None:
        with _reopened(Path(folder), env, workers, allow_changed, network, resumes=True) as (config, source):
            _settings.apply(config, _given(steps=steps))
            training.run(config, source, folder, "", True, device, threads)

    training.ranks.together(go_on)
    return training.finish(env, allow_changed, network)


def load(
    folder: _Path,
    env: MakeEnvironment | str | None = None,
    *,
    network: MakeNetwork | None = None,
    allow_changed: Iterable[str] = (),
) -> Run:
    """Opens a run's folder. Only `evaluate` and `adapt` need `env`, and only if it came from Python.

    They need the run's own `network` only to adapt, or to sample. `allow_changed` is as for `train`.
    """
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file, not a run's folder; Policy.load reads a policy from one")
    return Run(Path(folder), env, allow_changed, network)
