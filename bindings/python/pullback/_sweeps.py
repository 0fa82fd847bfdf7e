"""Seeds and settings, side by side."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pullback import _core, _settings
from pullback._core import InputError
from pullback._description import is_vector
from pullback._networks import MakeNetwork
from pullback._outside import Outside
from pullback._own_agent import MakeAgent
from pullback._recipe import Recipe
from pullback._run import AnyPath, Run, from_here
from pullback._training import Training, given, name_and_class


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Runs of several seeds and settings. Its folder's report.html compares them."""

    folder: Path
    settings: dict[str, list[Run]]
    """Each one's runs, by a name such as "lr=0.001,gamma=0.9". With no grid, that is empty."""

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.settings.values() for run in runs]


def _go_on(training: Training, recipe: Recipe, steps: int | None) -> None:
    folder = training.home / training.folder
    with contextlib.closing(Outside(recipe)) as outside:
        training.run(
            lambda native: native.resume_sweep(folder, None if steps is None else str(steps), outside)
        )


def _finish(training: Training, recipe: Recipe, named: Path) -> Sweep:
    def gather() -> Sweep:
        sweep = Sweep(from_here(named, training.home / named), {})
        for folder in _core.seed_folders(sweep.folder):
            name = "" if folder.parent == sweep.folder else folder.parent.name
            sweep.settings.setdefault(name, []).append(Run(folder, recipe))
        return sweep

    return training.finish("resume_sweep", recipe, gather)


def _recipe(env: Any, *others: Any) -> Recipe:
    if is_vector(env):
        raise InputError("each run needs a vector environment of its own, so give a function that makes one")
    return Recipe(env, *others)


def sweep(
    algorithm: str | MakeAgent,
    env: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    seeds: int = 3,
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
    progress: bool = True,
    **options: Any,
) -> Sweep:
    """Trains `seeds` seeds, from `seed` upwards, of every combination of the grid's values, on all cores.

    The other arguments are as for `train`. Each run has the bits that it would have alone.
    """
    name, agent = name_and_class(algorithm)
    values = []
    for key, each in (grid or {}).items():
        if isinstance(each, str) or not isinstance(each, Iterable):
            raise InputError(f"the grid needs a list of values for {key}, not {each!r}")
        values.append((_settings.key_of(key), [_settings.as_toml(one, agent is not None) for one in each]))
    training, recipe = (
        Training(device, threads, progress),
        _recipe(env, network, agent, allow_changed, workers, threads),
    )
    start_from, file = (None if each is None else Path(each) for each in (init or None, config))
    here = dataclasses.replace(recipe, workers=0)
    with here.new_config(name, start_from, file, options | given(seed=seed, steps=steps)) as settings:
        is_created = training.run(
            lambda native: native.create_sweep(settings, values, seeds, out or "", init or "")
        )
    named, recipe = training.folder, dataclasses.replace(recipe, allow_changed=())
    if is_created:
        _go_on(training, recipe, None)
    return _finish(training, recipe, named)


def resume_sweep(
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
    progress: bool = True,
) -> Sweep:
    """Continues every run of a sweep, as `resume` does one."""
    training, recipe = (
        Training(device, threads, progress),
        _recipe(env, network, agent, allow_changed, workers, threads),
    )
    training.folder = Path(folder)
    _go_on(training, recipe, steps)
    return _finish(training, recipe, Path(folder))
