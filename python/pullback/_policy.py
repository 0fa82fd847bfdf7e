"""A trained agent's behaviour."""

import os
from pathlib import Path
from typing import Any

from pullback import _core
from pullback._core import InputError, Tensor
from pullback._spaces import Box, Spaces, from_native

SPACES_FILE = "spaces.json"


def read_spaces(folder: Path) -> Spaces | None:
    """Those of the Gymnasium environment that a run trained on."""
    file = folder / SPACES_FILE
    try:
        return Spaces.from_json(file.read_text())
    except FileNotFoundError:
        return None
    except InputError as error:
        raise InputError(f"cannot use {file}: {error}") from None
    except KeyError as missing:
        raise InputError(f"{file} is damaged: it lacks {missing}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged: {error}") from None


class Policy:
    """A snapshot of an agent's deterministic behaviour, which any number of threads may use at once."""

    def __init__(self, policy: _core.Policy, spaces: Spaces | None) -> None:
        self._policy = policy
        self._spaces = spaces or Spaces(Box((policy.observation_size,)), from_native(policy.action))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Policy":
        """Reads a run's folder, a policy in it such as best.safetensors, or a file from `save`.

        A file from `save` does not know Gymnasium's spaces, so its observations and actions are flat.
        """
        path = Path(path)
        policy = _core.Policy.load(path)
        if path.is_dir() or _core.is_run_file(path):
            return Policy(policy, read_spaces(path if path.is_dir() else path.parent))
        return Policy(policy, None)

    def act(self, observation: Any) -> Any:
        """The action for an observation, in the form that env.step takes. It takes a batch of them too."""
        batch = self._spaces.observation.batch_of(observation)
        rows = self._spaces.observation.flatten(observation, batch, "the observation")
        actions = self._policy.act(Tensor(rows)).numpy()
        return self._spaces.action.unflatten(actions if batch else actions[0], batch)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes it as safetensors, which the C++ library and its C API load too."""
        if _core.is_run_file(file):
            raise InputError(f"{file} is part of a run; save to another file")
        self._policy.save(file)
