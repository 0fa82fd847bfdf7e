"""A run that has been trained: acting, scoring and looking into it. The folders are those of the command."""

import contextlib
import csv
import dataclasses
import functools
import math
import os
import tomllib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pullback import _core
from pullback._arguments import checked_seed, whole_number
from pullback._core import Explanation, Gradcheck, InputError
from pullback._networks import MakeNetwork
from pullback._outside import Outside, record_for_report, record_video
from pullback._own_agent import MakeAgent
from pullback._policy import Policy
from pullback._recipe import Recipe
from pullback._spaces import Discrete, Rows

AnyPath: TypeAlias = str | os.PathLike[str]


def from_here(named: Path, absolute: Path) -> Path:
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


def write_report(folders: list[Path], file: Path, recipe: Recipe, failure: str = "") -> Path:
    with contextlib.closing(Outside(recipe)) as outside:
        for note in filter(None, [failure, *_core.write_report(folders, file, outside)]):
            warnings.warn(note, stacklevel=3)
    return file


class Run:
    """A run's folder, and the policy that it held when `train`, `resume` or `load` returned this."""

    def __init__(self, path: Path, recipe: Recipe, home: Path | None = None) -> None:
        self._weights, self._recipe = (home or Path.cwd()) / path, recipe
        self.policy = Policy.load(from_here(path, self._weights))
        self._named = path.parent if self._weights.is_file() else path
        self._found_at = (home or Path.cwd()) / self._named

    @property
    def folder(self) -> Path:
        """As it was named, unless the working directory has since changed."""
        return from_here(self._named, self._found_at)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def act(self, observation: Any, mask: Any = None, *, sample: bool = False) -> Any:
        """The action for an observation, in the form that env.step takes.

        It is deterministic, unless `sample` draws it from the policy's distribution, if that has one.
        """
        if sample and self.policy.state_size == 0:
            return self.step(observation, None, mask, sample=True)[0]
        return self.policy.act(observation, mask)

    def step(
        self, observation: Any, state: ArrayLike | None = None, mask: Any = None, *, sample: bool = False
    ) -> tuple[Any, Rows]:
        """The same and the next state, for any policy. A state of None begins an episode."""
        if sample:
            return self.policy._stepped(self._sampler, self.policy._rows(observation, mask), state)
        return self.policy.step(observation, state, mask)

    def reseed(self, seed: int) -> None:
        """Starts the stream of sampled actions again. Its first seed is 0."""
        self._sampler.reseed(checked_seed(seed))

    @functools.cached_property
    def _sampler(self) -> _core.Sampler:
        return _core.Sampler(self._recipe.complete(_core.Config.of_run(self._found_at)), self._weights, 0)

    def export(self, file: AnyPath, *, name: str = "policy") -> None:
        """Writes the policy as .onnx, .safetensors or .h, a C header whose functions begin with `name`."""
        self.policy.export(file, name=name)

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as in config.toml."""
        return tomllib.loads(_core.Config.of_run(self._found_at).to_toml())

    def _table(self, name: str) -> dict[str, NDArray[np.float64]]:
        lines = (self._found_at / name).read_text("utf-8-sig").split("\n")
        rows = filter(None, csv.reader(lines[:-1]))  # A kill may have cut the last row short.
        columns = zip(*rows, strict=True)
        return {name: np.array([float(cell or math.nan) for cell in cells]) for name, *cells in columns}

    @property
    def metrics(self) -> dict[str, NDArray[np.float64]]:
        """The columns of metrics.csv, with NaN for an empty cell."""
        return self._table("metrics.csv")

    @property
    def evaluations(self) -> dict[str, NDArray[np.float64]]:
        """Those of evaluation.csv, if it has any rows."""
        return self._table("evaluation.csv") if (self._found_at / "evaluation.csv").exists() else {}

    def _opened(
        self, workers: int | None = None, *, resumes: bool = False
    ) -> contextlib.AbstractContextManager[_core.Config]:
        return dataclasses.replace(self._recipe, workers=workers).config_of(self._found_at, resumes=resumes)

    def evaluate(
        self, episodes: int = 100, *, seed: int = 0, workers: int | None = None, max_steps: int = 10_000
    ) -> dict[str, Any]:
        """Scores it on fresh episodes (for a meta-learner, tasks), with the keys of `pullback eval --json`.

        An environment from Python may have no time limit, so an episode of more than `max_steps` is an error.
        """
        with self._opened(workers) as config:
            scores = _core.evaluate(
                config,
                self._weights,
                whole_number("episodes", episodes),
                checked_seed(seed),
                whole_number("max_steps", max_steps),
            )
        return {name: value.numpy().tolist() for name, value in scores.items()}

    def adapt(
        self,
        task: ArrayLike,
        steps: int | None = None,
        *,
        seed: int = 0,
        measure: bool = True,
        workers: int | None = None,
    ) -> Adaptation:
        """Takes inner steps on one task: by default 3, or as many as were trained if that is more.

        With `measure` it plays more episodes after the last step, only to know their return.
        """
        with dataclasses.replace(self._recipe, workers=workers).opened(self._found_at) as (config, source):
            tasks = None if source is None else source.description.tasks
            numbers = np.ravel(task).astype(float) - (tasks.start if isinstance(tasks, Discrete) else 0)
            policy, returns = _core.adapt(
                config, self._weights, numbers.tolist(), steps, checked_seed(seed), measure
            )
        return Adaptation(Policy(policy), returns)

    def explain(self, *, updated: bool = False) -> dict[str, Explanation]:
        """Where each loss's gradients go on fresh data, or after one more update."""
        with self._opened(resumes=True) as config:
            return dict(_core.explain_run(config, self._weights, updated))

    def gradcheck(self, order: int = 3) -> dict[str, Gradcheck]:
        """Checks each term of each loss against finite differences, at the run's own weights."""
        with self._opened(resumes=True) as config:
            return dict(_core.gradcheck_run(config, self._weights, order))

    def record(self, file: AnyPath, *, seed: int = 0) -> None:
        """Records an episode as .webm, .mp4 or .gif. It needs the extra called video."""
        record_video(self._recipe, self._weights, Path(file), seed)

    def report(self, out: AnyPath | None = None) -> Path:
        """Writes report.html again, or another file, with a video if there can be one."""
        has_video = (self._found_at / "episode.webm").exists()
        failure = "" if has_video else record_for_report(self._recipe, self._found_at)
        return write_report([self.folder], Path(out or self.folder / "report.html"), self._recipe, failure)


def load(
    folder: AnyPath,
    env: Any = None,
    *,
    network: MakeNetwork | None = None,
    agent: MakeAgent | None = None,
    allow_changed: Iterable[str] = (),
) -> Run:
    """Opens a run's folder, or the best.safetensors in it.

    What plays episodes needs `env`, unless that was built in or a registered id.
    The run's own `network` or `agent` is needed only to adapt, sample, explain or check.
    `allow_changed` is as for `train`.
    """
    if runs := _core.seed_folders(folder):
        raise InputError(f"{folder} holds several runs; choose one, such as {runs[0]}")
    if Path(folder).is_file() and (
        Path(folder).name != "best.safetensors" or not Path(folder).with_name("config.toml").exists()
    ):
        raise InputError(f"{folder} is a file, not a run's folder; Policy.load reads a policy from one")
    return Run(Path(folder), Recipe(env, network, agent, allow_changed))


def report(runs: Iterable[Run | AnyPath], out: AnyPath = "report.html") -> Path:
    """Compares runs, seeds and sweeps in one page, by their folders."""
    if isinstance(runs, Run | str | os.PathLike):
        runs = [runs]
    return write_report([Path(getattr(each, "folder", each)) for each in runs], Path(out), Recipe())  # type: ignore[arg-type]
