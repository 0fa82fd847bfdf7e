"""Training and resuming."""

import contextlib
import dataclasses
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pullback import _core, _exit, _own_agent, _settings
from pullback._callbacks import Callback, Progress
from pullback._core import Error, InputError
from pullback._networks import MakeNetwork
from pullback._outside import record_for_report
from pullback._own_agent import MakeAgent
from pullback._policy import Policy
from pullback._recipe import Recipe
from pullback._run import AnyPath, Run, from_here, write_report
from pullback._tensor_env import require_unchanged

_Result = TypeVar("_Result")


def _ranks_of(comm: Any) -> _core.Ranks:
    if comm is None:
        return _core.Ranks()
    if not hasattr(comm, "Is_intra") or not comm or not comm.Is_intra():
        raise InputError(f"comm must be an mpi4py intracommunicator, such as MPI.COMM_WORLD, not {comm!r}")
    return _core.Ranks(comm)


class Training:
    """One call that trains."""

    def __init__(
        self,
        device: str,
        threads: int | None,
        progress: bool,
        comm: Any = None,
        callbacks: Callback | Iterable[Callback] = (),
    ) -> None:
        self._device, self._threads, self._comm, self.ranks = device, threads, comm, _ranks_of(comm)
        self._shows_progress = bool(progress) and self.ranks.is_first
        self._callbacks: list[Callback] = [callbacks] if callable(callbacks) else list(callbacks)
        self._stop = _core.StopRequest()
        _exit.stop_requests.add(self._stop)
        self.home = Path.cwd()  # An environment or a callback may change it.
        self.folder = Path()
        self._ended: _core.Progress | None = None

    def _on_start(self, folder: Path) -> None:
        self.folder = folder

    def _on_progress(self, now: _core.Progress) -> None:
        if not self._callbacks or not (metrics := now.metrics):
            return
        folder = from_here(self.folder, self.home / self.folder)
        progress = Progress(
            folder,
            now.steps,
            now.total_steps,
            now.updates,
            now.seconds,
            now.mean_return,
            metrics,
            Policy(now.policy()),
            now.eval_return,
        )
        for callback in self._callbacks:
            answer = callback(progress)
            if isinstance(answer, bool | np.bool_) and not answer:
                self._stop.make()
        require_unchanged()

    def run(self, work: Callable[[_core.Training], tuple[Path, _core.Progress] | None]) -> bool:
        """Returns false if it was interrupted before there was a run."""
        with contextlib.ExitStack() as stack:
            for callback in self._callbacks:
                if hasattr(callback, "close"):
                    stack.callback(callback.close)
            if threading.current_thread() is threading.main_thread():
                self._stop.listen()
                stack.callback(self._stop.stop_listening)
            told = self._shows_progress, self._stop, self._on_start, self._on_progress
            ended = work(_core.Training(self.home, self._device, self._threads, self.ranks, *told))
        self.folder, self._ended = ended or (self.folder, None)
        return ended is not None

    def finish(self, resume: str, recipe: Recipe, make_result: Callable[[], _Result]) -> _Result:
        """Returns on all ranks or on none, so that a script goes on in step."""
        self.ranks.together(lambda: self._tell_of_end(resume, recipe))
        # This passes on the signal that was held back, on any rank, while the run saved.
        held = self._stop.stop_listening()
        if number := held if self._comm is None else max(self._comm.allgather(held)):
            signal.raise_signal(number)
        if self._ended is None:
            raise Error("it was interrupted before training began")
        results: list[_Result] = []
        self.ranks.together(lambda: results.append(make_result()))
        return results[0]

    def finish_run(self, recipe: Recipe, video: bool) -> Run:
        def with_video() -> Run:
            run = Run(self.folder, recipe, self.home)
            is_new = self._ended is not None and self._ended.steps > self._ended.resumed_steps
            if (
                video
                and is_new
                and self.ranks.is_first
                and (recipe.env is None or isinstance(recipe.env, str))
            ):
                failure = record_for_report(recipe, run.folder)
                if failure or (run.folder / "episode.webm").exists():
                    write_report([run.folder], run.folder / "report.html", recipe, failure)
            return run

        return self.finish("resume", recipe, with_video)

    def _tell_of_end(self, resume: str, recipe: Recipe) -> None:
        if (end := self._ended) is None or not self.ranks.is_first:
            return
        messages = [] if self._shows_progress else end.warnings
        if end.restarted_episodes and end.steps > end.resumed_steps:
            messages.append(
                "the episodes in progress could not be played again, so the run resumed with new ones"
            )
        for message in messages:
            warnings.warn(message, stacklevel=6)
        if self._shows_progress and end.steps < end.total_steps:
            folder = str(from_here(self.folder, self.home / self.folder))
            call = f"{resume}({folder!r}{recipe.arguments_to_resume()})"
            print(f"Saved at step {end.steps}. To continue: pullback.{call}", file=sys.stderr)


def given(**settings: int | None) -> dict[str, int]:
    return {name: value for name, value in settings.items() if value is not None}


def name_and_class(algorithm: str | MakeAgent) -> tuple[str, MakeAgent | None]:
    return (_own_agent.name_of(algorithm), algorithm) if callable(algorithm) else (algorithm, None)


def _workers_with(comm: Any, workers: int | None) -> int | None:
    return 0 if workers is None and comm is not None else workers  # Ranks have taken the cores.


def train(
    algorithm: str | MakeAgent,
    env: Any,
    *,
    seed: int | None = None,
    steps: int | None = None,
    out: AnyPath | None = None,
    config: AnyPath | None = None,
    init: AnyPath | None = None,
    network: MakeNetwork | None = None,
    allow_changed: Iterable[str] = (),
    workers: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool = True,
    video: bool = True,
    **options: Any,
) -> Run:
    """Trains one of the algorithms that `pullback train` does, by its name, or an agent of your own class.

    Ctrl-C saves the run and then raises KeyboardInterrupt. After any exception, `resume` continues.

    Args:
        env: A built-in name, a Gymnasium id, "module:function", a vector environment, a `TensorEnv`, or a
            function that returns a new environment each time.
        steps: Environment steps, rounded up to whole iterations.
        out: A folder that holds no run yet; by default a new one under out/.
        config: A TOML file of settings. Keyword arguments go over it.
        init: Another run's folder, or a policy's file, to start from its weights.
        network: Called with (name, inputs, outputs) for the actor and each critic, in the place of the MLP.
            It returns an object with init(generator) and __call__(weights, x), as `Mlp` has.
        allow_changed: The wrappers, by name, in which `env` is meant to differ from that run's, and
            "observation_space" for other bounds or types. Any other difference in them is refused.
        workers: How many processes step the environments from Python. With 0, this one does. By default
            there are as many as pay, for one that is named or has none of your code.
        threads: How many share the updates, and built-in environments; by default one for each core.
        comm: An mpi4py communicator, whose ranks all make this call and share the work. Only rank 0 writes,
            prints and calls back. An exception on one rank is raised on all.
        callbacks: Each gets a `Progress` for each row of metrics, and may return False to save and stop.
        progress: Whether to show it on standard error.
        video: Whether to record an environment that is given by name, for the report. It needs that extra.
        options: The algorithm's, which `pullback.options` lists. Write lambda as lambda_.
    """
    training = Training(device, threads, progress, comm, callbacks)
    name, agent = name_and_class(algorithm)
    recipe = Recipe(env, network, agent, allow_changed, _workers_with(comm, workers), threads)

    def start() -> None:
        start_from, file = (None if each is None else training.home / each for each in (init or None, config))
        with recipe.new_config(name, start_from, file, options | given(seed=seed, steps=steps)) as settings:
            training.run(lambda native: native.start(settings, out or "", init or ""))

    training.ranks.together(start)
    return training.finish_run(dataclasses.replace(recipe, allow_changed=()), video)


def resume(
    folder: AnyPath,
    env: Any = None,
    *,
    steps: int | None = None,
    network: MakeNetwork | None = None,
    agent: MakeAgent | None = None,
    allow_changed: Iterable[str] = (),
    workers: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool = True,
    video: bool = True,
) -> Run:
    """Continues a run from its checkpoint, by default to its own total of steps. A finished one is left.

    It needs `env` again, unless that was built in or a registered id, with the same id, arguments and
    wrappers but for those that `allow_changed` names. So it does its own `network` or `agent`. The other
    arguments are as for `train`.
    """
    if _core.seed_folders(folder):
        raise InputError(f"{folder} holds several runs, which resume_sweep continues")
    training = Training(device, threads, progress, comm, callbacks)
    recipe = Recipe(env, network, agent, allow_changed, _workers_with(comm, workers), threads)

    def go_on() -> None:
        with recipe.config_of(Path(folder), resumes=True) as config:
            _settings.apply(config, given(steps=steps))
            training.run(lambda native: native.resume(config, folder))

    training.ranks.together(go_on)
    return training.finish_run(recipe, video)
