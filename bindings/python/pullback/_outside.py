"""What the library asks of Python, for its command line, its sweeps and its reports. See runs/outside.h."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pullback import _core, _settings, _video
from pullback._apart import apart
from pullback._core import InputError
from pullback._names import registered
from pullback._origin import plain_name
from pullback._policy import Policy
from pullback._recipe import Recipe


def _resume(
    recipe: Recipe,
    folder: Path,
    steps: int,
    device: str,
    send: Callable[[Any], None],
    stop: _core.StopRequest,
) -> _core.Progress | None:
    stop.listen()  # A scheduler may signal every process.
    with recipe.config_of(folder, resumes=True) as config:
        _settings.apply(config, {"steps": steps})
        training = _core.Training(
            Path.cwd(), device, recipe.threads, _core.Ranks(), False, stop, lambda _: None, send
        )
        ended = training.resume(config, folder)
    return ended[1] if ended else None


def record_video(recipe: Recipe, folder: Path, file: Path, seed: int = 0) -> None:
    config = _core.Config.of_run(folder)
    if config.is_built_in and not callable(recipe.env):
        # Those that have Gymnasium's names follow its environments step for step.
        recipe = dataclasses.replace(recipe, env=registered(plain_name(config.environment)))
        if recipe.env is None:
            raise InputError(
                f"the built-in {config.environment} does not render, but the report shows an episode"
            )
    if (env := recipe.environment_of(config)) is None:
        raise InputError(f"a video needs the environment of {folder} again, as env or --env")
    if not _video.record(Policy.load(folder), env, file, seed):
        raise InputError("this environment does not render: it needs the render mode rgb_array")


def record_for_report(recipe: Recipe, folder: Path) -> str:
    config = _core.Config.of_run(folder)
    is_plain = not config.is_built_in and not _core.needs_tasks(config.algorithm)
    return _video.record_for_report(folder, recipe.environment_of(config)) if is_plain else ""


class Outside:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._latest, self._lock = contextlib.ExitStack(), threading.Lock()

    def close(self) -> None:
        """Closes the environments of the latest config."""
        with self._lock:
            self._latest.close()

    def take_flags(self, env: str, workers: int | None, threads: int) -> None:
        self._recipe = Recipe(env or self._recipe.env, workers=workers, threads=threads or None)

    def has_code(self) -> bool:
        return self._recipe.network is not None or self._recipe.agent is not None

    def configure(self, algorithm: str, env: str, init: str) -> _core.Config:
        self._recipe = dataclasses.replace(self._recipe, env=env)
        return self._latest.enter_context(self._recipe.new_config(algorithm, Path(init) if init else None))

    def open(self, folder: Path, resumes: bool) -> _core.Config:
        if _core.Config.of_run(folder).is_built_in:  # Several may be opened at once, and need no closing.
            with self._recipe.config_of(folder) as config:
                return config
        self.close()
        return self._latest.enter_context(self._recipe.config_of(folder, resumes=resumes))

    def resume(
        self,
        folder: Path,
        steps: int,
        threads: int,
        device: str,
        must_stop: Callable[[], bool],
        tell: Callable[[Any], None],
    ) -> _core.Progress | None:
        """Threads of one interpreter would take turns."""
        self.close()
        recipe = dataclasses.replace(self._recipe, threads=threads)
        ended: _core.Progress | None = apart(
            functools.partial(_resume, recipe, folder, steps, device), tell, must_stop
        )
        return ended

    def record(self, folder: Path, file: str) -> str:
        self.close()
        if not file:
            return record_for_report(self._recipe, folder)
        record_video(self._recipe, folder, Path(file))
        return ""
