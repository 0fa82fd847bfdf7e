"""Environments by name: a Gymnasium id, or module:function."""

import dataclasses
import importlib
import importlib.util
from typing import Any

from pullback import _core
from pullback._core import InputError
from pullback._origin import plain_name


def is_built_in(env: Any) -> bool:
    return isinstance(env, str) and env.lower() in map(str.lower, _core.built_in_environments())


@dataclasses.dataclass(frozen=True)
class Named:
    """As in Gymnasium, module:id imports the module that registers the id."""

    name: str

    def __call__(self, **arguments: Any) -> Any:
        """The arguments are for an id alone."""
        if importlib.util.find_spec("gymnasium") is None:
            raise self._refusal("For Gymnasium's environments, install gymnasium.")
        import gymnasium

        module_name, _, rest = self.name.rpartition(":")
        if module_name:
            module = self._import(module_name)
            if callable(function := getattr(module, rest, None)):
                return function()
            if rest.isidentifier() and rest not in gymnasium.registry:
                raise InputError(f"the module {module_name} has no function {rest}")
        try:
            return gymnasium.make(rest, **arguments)
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"{rest} needs another package: {error}") from None
        except gymnasium.error.Error as error:
            raise self._refusal(f"Gymnasium says: {error}") from None

    def _import(self, name: str) -> Any:
        if not all(part.isidentifier() for part in name.split(".")) or name.endswith(".py"):
            raise InputError(
                f"in {self.name}, what comes before the colon must name a module, as import does"
            )
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"cannot import {name}: {error}") from None

    def _refusal(self, advice: str) -> InputError:
        try:
            _core.Simulator(self.name)
        except InputError as error:
            advice = f"{error} {advice}"
        return InputError(advice)


def registered(environment: str) -> Named | None:
    """What a run's folder may name: an id that is registered already, with nothing changed."""
    if importlib.util.find_spec("gymnasium") is None:
        return None
    import gymnasium

    return next((Named(name) for name in gymnasium.registry if plain_name(name) == environment), None)
