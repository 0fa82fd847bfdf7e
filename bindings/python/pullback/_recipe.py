"""Joins a run's config to what no file holds: its environment, its network and its agent."""

import contextlib
import dataclasses
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pullback import _core, _own_agent, _settings
from pullback._arguments import whole_number
from pullback._core import InputError
from pullback._description import Request, is_vector
from pullback._names import Named, is_built_in, registered
from pullback._networks import MakeNetwork, for_library
from pullback._own_agent import MakeAgent
from pullback._paying_workers import PayingWorkers, can_fork, is_stock
from pullback._players import Environments
from pullback._policy import Trained
from pullback._table import Source
from pullback._tensor_env import Members, TensorEnv
from pullback._vector_batch import Vectors
from pullback._workers import Workers

_SHORTEST_ROLLOUT = 16


@dataclasses.dataclass(frozen=True)
class Recipe:
    env: Any = None
    network: MakeNetwork | None = None
    agent: MakeAgent | None = None
    allow_changed: Iterable[str] = ()
    workers: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for name, count in (("workers", self.workers), ("threads", self.threads)):
            if count is not None:
                whole_number(name, count)

    def arguments_to_resume(self) -> str:
        """What a run's folder cannot hold, as the end of a call."""
        env = self.env
        named = "" if env is None or is_built_in(env) else f", {env!r}" if isinstance(env, str) else ", env"
        return (
            named
            + ", network=network" * (self.network is not None)
            + ", agent=agent" * (self.agent is not None)
        )

    def environment_of(self, config: _core.Config) -> Any:
        """A function, a vector environment, a TensorEnv, or None."""
        if self.env is None:
            return None if config.is_built_in else registered(config.environment)
        return Named(self.env) if isinstance(self.env, str) else self.env

    def _source(self, env: Any, request: Request) -> Source | Members:
        if isinstance(env, TensorEnv):
            if self.workers:
                raise InputError("a TensorEnv runs no Python while training, so it takes no workers")
            return Members(request, env)
        if is_vector(env):
            if self.workers:
                raise InputError("a vector environment steps its own environments, so it takes no workers")
            return Vectors(request, env, is_borrowed=True)
        if not callable(env):
            kind = type(getattr(env, "unwrapped", env)).__name__
            raise InputError(
                f"env is a {kind}, but must be a name, a vector environment, a TensorEnv, or a function "
                'that makes an environment, such as lambda: gymnasium.make("Hopper-v5")'
            )
        if self.workers:
            return Workers(request, self.workers)
        first = env()
        if isinstance(first, TensorEnv):
            return Members(request, first)
        if is_vector(first):
            return Vectors(request, first, is_borrowed=False)
        here, cores = Environments(request, first), self.threads or _core.usable_cores()
        may_move = (
            self.workers is None and cores > 1 and can_fork() and (isinstance(env, Named) or is_stock(first))
        )
        return PayingWorkers(request, here, cores) if may_move else here

    def complete(
        self, config: _core.Config, source: Source | Members | None = None, options: Iterable[str] = ()
    ) -> _core.Config:
        config.set_network(for_library(self.network, options))
        config.set_agent(_own_agent.for_library(self.agent))
        if isinstance(source, Members):
            config.supply_tensors(source.description.native(), source)
        elif source is not None:
            count, _ = source.description.vector or (0, False)
            config.supply(source.description.native(), source, count)
        elif self.workers and config.is_built_in:
            raise InputError("workers need an environment from Python; built-in environments use threads")
        return config

    @contextlib.contextmanager
    def new_config(
        self,
        algorithm: str,
        init: Path | None = None,
        file: Path | None = None,
        options: Mapping[str, Any] = {},
    ) -> Iterator[_core.Config]:
        with contextlib.ExitStack() as stack:
            if is_built_in(self.env):
                config = self.complete(_core.Config(algorithm, self.env), None, options)
            else:
                env = Named(self.env) if isinstance(self.env, str) else self.env
                trained = Trained.load(init) if init else None
                request = Request(env, _core.needs_tasks(algorithm), trained.spaces if trained else None)
                source = stack.enter_context(contextlib.closing(self._source(env, request)))
                description = source.description
                if trained is not None:
                    trained.require_fit(description.spaces, self.allow_changed)
                config = self.complete(
                    _core.Config(algorithm, description.name, description.native()), source, options
                )
                if description.vector is not None:
                    _fit_to_vector(config, description.vector[0])
            if file is not None:
                config.merge(file)
            _settings.apply(config, options)
            yield config

    @contextlib.contextmanager
    def config_of(self, folder: Path, *, resumes: bool = False) -> Iterator[_core.Config]:
        with self.opened(folder, resumes=resumes) as (config, _):
            yield config

    @contextlib.contextmanager
    def opened(
        self, folder: Path, *, resumes: bool = False
    ) -> Iterator[tuple[_core.Config, Source | Members | None]]:
        config = _core.Config.of_run(folder)
        if config.is_built_in and self.env is not None:
            if not is_built_in(self.env):
                raise InputError(f"{folder} trained on the built-in {config.environment}, so it takes no env")
            if self.env.lower() != config.environment.lower():
                raise InputError(f"{folder} trained on {config.environment}, not on the built-in {self.env}")
        if config.is_built_in or (env := self.environment_of(config)) is None:
            yield self.complete(config), None
            return
        trained = Trained.load(folder)
        request = Request(
            env, _core.needs_tasks(config.algorithm), trained.spaces, not resumes, is_same_run=True
        )
        with contextlib.closing(self._source(env, request)) as source:
            trained.require_fit(source.description.spaces, self.allow_changed, is_same_run=resumes)
            yield self.complete(config, source), source


def _fit_to_vector(config: _core.Config, count: int) -> None:
    """An update still follows about as many steps as the preset has."""
    preset, fitted = tomllib.loads(config.to_toml()), {"envs": count}
    if "rollout" in preset:
        fitted["rollout"] = max(preset["envs"] * preset["rollout"] // count, _SHORTEST_ROLLOUT)
    _settings.apply(config, fitted)
