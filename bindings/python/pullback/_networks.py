"""A network of the user's own, as the library calls it."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from pullback import _core
from pullback._core import InputError, Tensor
from pullback._operands import tensor
from pullback._spaces import Action, Box

MakeNetwork: TypeAlias = Callable[[str, int, int], Any]
_MLP_OPTIONS = ("hidden", "critic_hidden", "activation", "layer_norm", "precision")


def within(network: str, name: str) -> str:
    return name if name.startswith(network + ".") else f"{network}.{name}"


class _Adapter:
    """The library wants each weight's name to begin with its network's. The network sees its own names."""

    def __init__(self, make: MakeNetwork, name: str, inputs: int, outputs: int) -> None:
        self._name, self._network = name, make(name, inputs, outputs)
        if not callable(self._network) or not hasattr(self._network, "init"):
            raise InputError(
                f"network returned a {type(self._network).__name__}, but must return an object with "
                "init(generator) and __call__(weights, x)"
            )
        self.state_size = operator.index(getattr(self._network, "state_size", 0))
        self._names: dict[str, str] = {}

    def init(self, generator: _core.Generator) -> dict[str, Tensor]:
        weights = self._network.init(generator)
        if not isinstance(weights, Mapping):
            raise InputError(
                f"a network's init must return a dict of weights, not a {type(weights).__name__}"
            )
        self._names = {own: within(self._name, own) for own in weights}
        device = generator.state.device
        return {
            self._names[own]: tensor(value, dtype="float32", device=device) for own, value in weights.items()
        }

    def apply(self, weights: dict[str, Tensor], inputs: list[Tensor]) -> list[Tensor]:
        result = self._network({own: weights[name] for own, name in self._names.items()}, *inputs)
        results = list(result) if self.state_size > 0 and isinstance(result, tuple | list) else [result]
        if len(results) != len(inputs) or not all(isinstance(each, Tensor) for each in results):
            wanted = "two tensors, the output and the state" if self.state_size > 0 else "a tensor"
            raise InputError(f"the network '{self._name}' must return {wanted}, not {result!r:.200}")
        return results


def of_policy(
    policy: Callable[[dict[str, Tensor], Tensor], Any], names: Iterable[str], action: Action, name: str
) -> tuple[Any, Any, int]:
    """A policy gives logits, or actions in their units. The library's networks have bounds of -1 and 1."""

    def apply(weights: dict[str, Tensor], inputs: list[Tensor]) -> list[Tensor]:
        outputs = policy({own: weights[within(name, own)] for own in names}, inputs[0])
        if not isinstance(outputs, Tensor):
            raise InputError(f"a policy must return a tensor, not {outputs!r:.200}")
        if not isinstance(action, Box):
            return [outputs]
        low, high = np.array(action.low, np.float32), np.array(action.high, np.float32)
        is_scaled = (abs(low) < 1e30) & (abs(high) < 1e30) & (low < high)
        low, high = np.where(is_scaled, low, -1), np.where(is_scaled, high, 1)
        return [(outputs - (low + high) / 2) / ((high - low) / 2)]

    return lambda _generator: {}, apply, 0


def for_library(make: MakeNetwork | None, options: Iterable[str]) -> Callable[..., Any] | None:
    if make is None:
        return None
    if not callable(make):
        raise InputError(
            f"network must be a class or a function of (name, inputs, outputs), not {make!r:.200}"
        )
    if unused := [name for name in options if name.lower() in _MLP_OPTIONS]:
        raise InputError(f"network takes the place of the MLP, so {' and '.join(unused)} would do nothing")

    def adapted(name: str, inputs: int, outputs: int) -> tuple[Any, Any, int]:
        adapter = _Adapter(make, name, inputs, outputs)
        return adapter.init, adapter.apply, adapter.state_size

    return adapted
