"""What an environment is made of: its id, its arguments and its wrappers."""

import copy
import dataclasses
import inspect
import re
import sys
import types
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import InputError

_LONGEST_NAME = 100
_HOW_IT_IS_RUN = ("render_mode", "num_envs", "vectorization_mode", "vector_kwargs")
_HOW_A_POOL_IS_RUN = (
    "num_envs",
    "batch_size",
    "num_threads",
    "thread_affinity_offset",
    "base_path",
    "seed",
    "env_seed",
)
_CODE = f"function, in Python {sys.version_info.major}.{sys.version_info.minor}"

# These change nothing that an agent sees, does or earns.
_WATCHERS = frozenset((
    "Autoreset", "HumanRendering", "Monitor", "OrderEnforcing", "PassiveEnvChecker",
    "RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "DictInfoToList",
))  # fmt: skip


def layers_of(env: Any) -> Iterator[Any]:
    """Its wrappers from the outside in, and then the environment within them."""
    import gymnasium

    while isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        yield env
        env = env.env
    yield env


def statistics_refusal(wrapper: str) -> InputError:
    return InputError(
        f"the wrapper {wrapper} keeps statistics of the observations, which no saved policy would have, so "
        "the policy would act wrongly anywhere else. Remove it: the option normalize_observations does the "
        "same, and is saved with the policy"
    )


def refuse_statistics(env: Any) -> None:
    """Those that are frozen are a fixed map like any other."""
    import gymnasium

    for layer in list(layers_of(env))[:-1]:
        members = vars(layer)
        changes_observations = isinstance(layer, gymnasium.ObservationWrapper)
        words = {word for name in members for word in name.lower().split("_")}
        words |= {type(each).__name__ for each in members.values()}
        is_running_mean = "RunningMeanStd" in words or bool("mean" in words and words & {"count", "n", "m2"})
        has_statistics = "obs_rms" in members or (changes_observations and is_running_mean)
        if has_statistics and getattr(layer, "update_running_mean", True):
            raise statistics_refusal(type(layer).__name__)


def unscale_rewards(env: Any) -> Callable[[], None]:
    """Under NormalizeReward, a score would be a small number that means nothing. Returns the way back."""
    scalers = [
        (layer, layer.update_running_mean, layer.return_rms.var)
        for layer in layers_of(env)
        if "return_rms" in getattr(layer, "__dict__", ()) and hasattr(layer, "update_running_mean")
    ]
    for layer, _, _ in scalers:
        layer.update_running_mean, layer.return_rms.var = False, np.float64(1 - getattr(layer, "epsilon", 0))

    *_, inner = layers_of(env)
    has_members = hasattr(inner, "envs") or hasattr(inner, "processes")  # Gymnasium's own two vectors
    within = {}
    if hasattr(inner, "num_envs") and has_members and all(inner.call("has_wrapper_attr", "return_rms")):
        within = {name: list(inner.get_attr(name)) for name in ("return_rms", "update_running_mean")}
        plain = copy.copy(within["return_rms"][0])
        plain.var = np.float64(1 - inner.get_attr("epsilon")[0])
        inner.set_attr("return_rms", plain)
        inner.set_attr("update_running_mean", False)

    def scale_again() -> None:
        for name, values in within.items():
            inner.set_attr(name, values)
        for layer, updates, variance in scalers:
            layer.update_running_mean, layer.return_rms.var = updates, variance

    return scale_again


def plain_name(*parts: str) -> str:
    return "python." + re.sub(r"[^A-Za-z0-9._+-]", "_", "+".join(parts))[:_LONGEST_NAME]


def name_of(env: Any) -> str:
    """Its id, and after that whatever sets it apart from what gymnasium.make gives for the id alone."""
    import gymnasium

    spec, outer = getattr(env, "spec", None), []
    if hasattr(env, "num_envs"):  # A vector goes by its members' name.
        *wrappers, env = layers_of(env)
        outer = [type(each).__name__ for each in reversed(wrappers) if type(each).__name__ not in _WATCHERS]
        env = getattr(env, "envs", [env])[0]
        spec = env.spec
    if not isinstance(spec, gymnasium.envs.registration.EnvSpec):
        parts = [type(getattr(env, "unwrapped", env)).__name__]
        parts += ["own"] * (parts[0] in _core.built_in_environments())  # A class's name earns no preset.
    else:
        registered = gymnasium.registry.get(spec.id, spec)
        usual = {name: repr(value) for name, value in registered.kwargs.items()}
        usual.setdefault("max_episode_steps", repr(registered.max_episode_steps))  # A vector's argument
        changed = [name for name, value in spec.kwargs.items() if repr(value) != usual.get(name)]
        parts = [spec.id, *(name for name in changed if name not in _HOW_IT_IS_RUN)]
        parts += ["TimeLimit"] * (spec.max_episode_steps != registered.max_episode_steps)
        parts += [wrapper.name for wrapper in spec.additional_wrappers if wrapper.name not in _WATCHERS]
    return plain_name(*parts, *outer)


def _plain(value: Any) -> Any:
    """Other objects have nothing that another process could compare."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Mapping):
        return sorted((str(key), _plain(each)) for key, each in value.items())
    if isinstance(value, int | float):
        return float(value)
    return value if isinstance(value, str) else None


def _digests(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Not the values themselves, which may be private, since policies are passed around."""
    return {
        name: f"{zlib.crc32(ascii(_plain(value)).encode()):08x}"
        for name, value in arguments.items()
        if name not in ("env", "render_mode")
    }


def _changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    # Code can be compared only within one version of Python.
    names = {name for name in before.keys() ^ now.keys() if not name.startswith("function, ")}
    return sorted(names | {name for name in before.keys() & now.keys() if before[name] != now[name]})


def _parameters_of(layer: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(type(layer).__init__).parameters


def _wrapper_arguments(layer: Any) -> dict[str, Any]:
    """Those that Gymnasium recorded, and whatever else decides what observations and actions mean."""
    import gymnasium

    arguments = dict(getattr(layer, "_saved_kwargs", {}))
    if not isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
        return arguments
    members = {name.lstrip("_"): value for name, value in vars(layer).items()}
    if not hasattr(layer, "_saved_kwargs"):
        kept = (name for name in _parameters_of(layer) if name in members)
        arguments = {name: members[name] for name in kept if not isinstance(members[name], list | dict | str)}
    if "obs_rms" in members:
        arguments["set of statistics"] = [members["obs_rms"].mean, members["obs_rms"].var]
    if functions := [each for each in arguments.values() if isinstance(each, types.FunctionType)]:
        arguments[_CODE] = [
            (each.__code__.co_code.hex(), each.__code__.co_consts, each.__defaults__, _closed_numbers(each))
            for each in functions
        ]
    return arguments


def _closed_numbers(function: types.FunctionType) -> list[Any]:
    values = inspect.getclosurevars(function).nonlocals.values()
    return [each for each in values if isinstance(each, int | float | np.ndarray | np.generic)]


def _environment_arguments(env: Any) -> dict[str, Any]:
    """Giving an argument its default value changes nothing."""
    defaults = {name: each.default for name, each in _parameters_of(env).items()}
    return {
        name: value
        for name, value in getattr(env.spec, "kwargs", {}).items()
        if _plain(value) is None or _plain(value) != _plain(defaults.get(name))
    }


@dataclasses.dataclass(frozen=True)
class Wrapper:
    name: str
    arguments: dict[str, str] | None = None


@dataclasses.dataclass(frozen=True)
class Origin:
    """A part that is None is not known."""

    wrappers: tuple[Wrapper, ...]
    names: tuple[str, ...] | None = None
    """Its id, or else its class and those that it derives from."""
    arguments: dict[str, str] | None = None

    @staticmethod
    def of(env: Any) -> "Origin":
        *outer, inner = layers_of(env)
        if hasattr(inner, "envs") and hasattr(inner, "num_envs"):  # A vector, whose members are alike
            *more, inner = layers_of(inner.envs[0])
            outer += more
        wrappers = tuple(
            Wrapper(type(layer).__name__, _digests(_wrapper_arguments(layer)))
            for layer in reversed(outer)
            if type(layer).__name__ not in _WATCHERS
        )
        if hasattr(inner, "all_env_ids"):  # EnvPool
            arguments = {
                name: value for name, value in inner.config.items() if name not in _HOW_A_POOL_IS_RUN
            }
            return Origin(wrappers, (type(inner).__name__,), _digests(arguments))
        if spec := getattr(inner, "spec", None):
            return Origin(wrappers, (str(getattr(spec, "id", "")),), _digests(_environment_arguments(inner)))
        shared = ("builtins", "typing", "abc", "gymnasium.core", "gymnasium.utils.ezpickle")
        classes = tuple(each.__name__ for each in type(inner).__mro__ if each.__module__ not in shared)
        return Origin(wrappers, classes or None, {})

    @staticmethod
    def of_pure(env: Any) -> "Origin":
        """One that never changes still holds its constructor's arguments, if it kept them by name."""
        members = {name.lstrip("_"): value for name, value in vars(env).items()}
        kept = {name: members[name] for name in _parameters_of(env) if name in members}
        return dataclasses.replace(Origin.of(env), arguments=_digests(kept))

    @staticmethod
    def from_name(name: str) -> "Origin | None":
        """For a built-in environment, or a run of release 0.1, whose name lists the wrappers around an id."""
        first, *rest = name.removeprefix("python.").split("+")
        was_cut = len(name.removeprefix("python.")) >= _LONGEST_NAME
        if was_cut or (name.startswith("python.") and not re.search(r"-v\d+$", first)):
            return None
        added = (each for each in rest if each[:1].isupper() and each not in _WATCHERS)
        return Origin(tuple(map(Wrapper, added)))

    @staticmethod
    def from_fields(fields: dict[str, Any]) -> "Origin":
        wrappers = tuple(Wrapper(str(each["name"]), dict(each["arguments"])) for each in fields["wrappers"])
        return Origin(wrappers, fields["names"] and tuple(fields["names"]), dict(fields["arguments"]))

    def differences(self, now: "Origin", *, is_same_run: bool) -> Iterator[tuple[str, str]]:
        """What has changed, by name and in words. Weights may go on to another task or time limit."""
        is_whole = is_same_run and self.arguments is not None
        old, new = (
            [each for each in side.wrappers if is_whole or each.name != "TimeLimit"] for side in (self, now)
        )
        old_names, new_names = [each.name for each in old], [each.name for each in new]
        for name in dict.fromkeys(old_names + new_names):
            if old_names.count(name) != new_names.count(name):
                is_missing = old_names.count(name) > new_names.count(name)
                yield name, f"it {'lacks' if is_missing else 'adds'} the wrapper {name}"
        old, new = (
            [each for each in side if old_names.count(each.name) == new_names.count(each.name)]
            for side in (old, new)
        )
        for was, wrapper in zip(old, new, strict=True):
            if was.name != wrapper.name:
                if "TimeLimit" not in (was.name, wrapper.name):
                    yield wrapper.name, f"its wrapper {wrapper.name} stands where {was.name} did"
            elif was.arguments is not None and (changed := _changed(was.arguments, wrapper.arguments or {})):
                yield was.name, f"its wrapper {was.name} has another {', '.join(changed)}"
        if is_whole and self.names and now.names and not set(self.names) & set(now.names):
            yield now.names[0], f"it is {now.names[0]}, and not {self.names[0]}"
        elif is_whole:
            for name in _changed(self.arguments or {}, now.arguments or {}):
                yield name, f"its argument {name} differs"
