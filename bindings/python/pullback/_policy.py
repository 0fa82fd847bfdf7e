"""A trained agent's behaviour."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pullback import _core
from pullback._core import InputError, Tensor
from pullback._origin import Origin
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
        spaces = Spaces.of_policy(policy, path)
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
        self._spaces = Spaces.of_policy(policy, source)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Policy":
        """Reads a run's folder, a policy such as its best.safetensors, or a file from `save`."""
        return Policy(_core.Policy.load(Path(path)), path)

    def act(self, observation: Any) -> Any:
        """The action for an observation, in the form that env.step takes. It takes a batch of them too."""
        batch = self._spaces.observation.batch_of(observation)
        rows = self._spaces.observation.flatten(observation, batch, "the observation")
        return self._spaces.action.unflatten(self._policy.act(Tensor(rows)).numpy(), batch)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes it as safetensors, which the C++ library and its C API load too."""
        if _core.is_run_file(file):
            raise InputError(f"{file} is part of a run; save to another file")
        self._policy.save(file)
