"""A trained agent's behaviour."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pullback import _core, _networks
from pullback._core import InputError, Tensor
from pullback._operands import TensorLike, tensor
from pullback._origin import Origin
from pullback._spaces import Rows
from pullback._spec import Spaces


@dataclasses.dataclass(frozen=True)
class Trained:
    """What stored weights expect of an environment, as far as their file says."""

    path: Path
    spaces: Spaces
    origin: Origin | None
    is_from_gymnasium: bool
    """If not, its spaces may have been flattened, and the library alone compares them."""

    @staticmethod
    def load(path: Path) -> "Trained":
        policy, environment = _core.load_with_environment(path)
        spaces = Spaces.from_json(policy.spaces, policy.origin, path)
        origin = spaces.origin or (Origin.from_name(environment) if environment else None)
        return Trained(path, spaces, origin, bool(policy.origin))

    def require_fit(self, now: Spaces, allowed: Iterable[str], *, is_same_run: bool = False) -> None:
        found = list(self.spaces.differences(now)) if self.is_from_gymnasium else []
        if self.origin is not None and now.origin is not None:
            found += self.origin.differences(now.origin, is_same_run=is_same_run)
        meant = {allowed} if isinstance(allowed, str) else set(allowed)
        if changes := [(name, words) for name, words in found if not name or name not in meant]:
            names = list(dict.fromkeys(meant | {name for name, _ in changes}))
            raise InputError(
                f"{self.path} was trained on another environment: {'; '.join(words for _, words in changes)}"
                + (f". If that is meant, pass allow_changed={sorted(names)}" if all(names) else "")
            )


class Policy:
    """A snapshot of an agent's deterministic behaviour, which any number of threads may use at once."""

    def __init__(self, policy: _core.Policy, source: object = "the policy") -> None:
        self._policy = policy
        self._spaces = Spaces.from_json(policy.spaces, policy.origin, source)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Policy":
        """Reads a run's folder, a policy such as its best.safetensors, or a file from `save`."""
        return Policy(_core.Policy.load(Path(path)), path)

    @staticmethod
    def from_function(
        policy: Callable[[dict[str, Tensor], Tensor], Tensor], weights: Mapping[str, TensorLike], env: Any
    ) -> "Policy":
        """Traces `policy(weights, observations)`, which gives a batch's actions, or its logits for choices.

        The observations are flat rows. `env` gives the spaces.
        """
        spaces = Spaces.of(env.observation_space, env.action_space, Origin.of(env))
        named = {_networks.within("actor", name): tensor(value, dtype="f") for name, value in weights.items()}
        network = _networks.of_policy(policy, list(weights), spaces.action, "actor")
        return Policy(_core.Policy.of(lambda *_: network, named, spaces.native()))

    @staticmethod
    def from_torch(
        file: str | os.PathLike[str],
        env: Any,
        *,
        activation: str,
        layers: Sequence[str] = (),
        squash: bool | None = None,
        mean: ArrayLike = (),
        variance: ArrayLike = (),
    ) -> "Policy":
        """Takes over an MLP of Stable-Baselines3's or PyTorch's, from its state dict as safetensors.

        Args:
            env: One environment, for its spaces.
            activation: That of the hidden layers, which the file does not say.
            layers: The linear layers' names in order, if the file holds others or their order is unclear.
            squash: Whether the outputs pass through tanh and onto the bounds. By default they are clipped,
                except those of Stable-Baselines3's DDPG, TD3 and SAC.
            mean, variance: VecNormalize's obs_rms.mean and obs_rms.var, if it was trained behind that.
        """
        if Path(file).suffix in (".zip", ".pt", ".pth"):
            raise InputError(
                f"{file} holds a pickle; load it in PyTorch, and write it with safetensors.torch.save_model"
            )
        if not hasattr(env, "observation_space"):
            raise InputError(f"env must be an environment, as from gymnasium.make, not {env!r:.100}")
        spec = Spaces.of(env.observation_space, env.action_space, Origin.of(env)).native()
        statistics = (np.ravel(each).astype(float).tolist() for each in (mean, variance))
        return Policy(
            _core.Policy.from_torch(Path(file), spec, activation, list(layers), squash, *statistics)
        )

    @property
    def state_size(self) -> int:
        """The floats of memory for each observation, or 0."""
        return self._policy.state_size

    @property
    def is_masked(self) -> bool:
        """Whether it was trained with action masks."""
        return self._spaces.is_masked

    def _rows(self, observation: Any, mask: Any) -> Rows:
        if mask is not None and not self._spaces.is_masked:
            raise InputError("this policy was trained without action masks, so it takes none")
        if mask is None and self._spaces.is_masked:
            warnings.warn(
                "this policy was trained with action masks; without mask=, it may choose any action",
                stacklevel=3,
            )
        space = self._spaces.observation
        return self._spaces.with_mask(
            space.flatten(observation, space.batch_of(observation), "the observation"), mask
        )

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action for an observation, in the form that env.step takes. It takes a batch of them too."""
        if self.state_size > 0:
            raise InputError(
                "this policy has memory, so call action, state = step(observation, state), with None as each "
                "episode's first state"
            )
        rows = self._rows(observation, mask)
        return self._spaces.action.unflatten(self._policy.act(Tensor(rows)).numpy(), rows.shape[:-1])

    def step(self, observation: Any, state: ArrayLike | None = None, mask: Any = None) -> tuple[Any, Rows]:
        """The action and the next state, for any policy. None, or a row of zeros, begins an episode."""
        return self._stepped(self._policy, self._rows(observation, mask), state)

    def _stepped(
        self, chooser: _core.Policy | _core.Sampler, rows: Rows, state: ArrayLike | None
    ) -> tuple[Any, Rows]:
        shape = (*rows.shape[:-1], self.state_size)
        states = np.zeros(shape, np.float32) if state is None else np.array(state, np.float32, order="C")
        if states.shape != shape:
            raise InputError(f"the state must have shape {shape}, but has shape {states.shape}")
        actions = chooser.step(Tensor(rows.reshape(-1, rows.shape[-1])), states).numpy()
        return self._spaces.action.unflatten(
            actions.reshape(*shape[:-1], actions.shape[-1]), shape[:-1]
        ), states

    def export(self, file: str | os.PathLike[str], *, name: str = "policy") -> None:
        """Writes it as .onnx, as .safetensors, or as a C header, .h, whose functions begin with `name`."""
        formats = {".onnx": "onnx", ".h": "c", ".safetensors": "safetensors"}
        if (suffix := Path(file).suffix.lower()) not in formats:
            raise InputError(f"{file} must end in .onnx, .h or .safetensors, which says what to write")
        self._policy.export(Path(file), formats[suffix], name)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes it as safetensors, which the C++ library and its C API load too."""
        _core.require_place_for_output(file)
        self._policy.save(file)
