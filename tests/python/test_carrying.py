"""A policy carries its spaces wherever it goes, and an environment that differs refuses its weights."""

import json
import shutil
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from worlds import Walk, command, outcome, train_briefly

import pullback as pb


class Panel(gymnasium.Env[Any, Any]):
    """Two dials, whose parts are listed in the order given."""

    def __init__(self, action_space: Any, order: str = "ab", top: float = 1) -> None:
        parts = {"a": spaces.Box(-1, top, (1,), np.float64), "b": spaces.Discrete(2, start=5)}
        self.observation_space = spaces.Dict([(name, parts.get(name, parts["b"])) for name in order])
        self.action_space = action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action: Any) -> Any:
        assert action is None or action in self.action_space
        seen = {"a": self.np_random.uniform(-1, 1, 1), "b": int(self.np_random.integers(5, 7))}
        return seen, float(np.sum(action or 0) * seen["a"][0]), False, self.np_random.random() < 0.2, {}


CHOICE = spaces.Discrete(3, start=-1)
PROBES = {"a": np.linspace(-1, 1, 20)[:, None], "b": np.arange(20) % 2 + 5}


@pytest.mark.parametrize(
    "acted", [CHOICE, spaces.Box(-50, 50, (1,), np.int16), spaces.Box(0.1, 0.3, (), float)]
)
def test_every_file_acts_as_the_run_does(acted: Any) -> None:
    run = train_briefly(lambda: Panel(acted), lr=0.1)
    run.policy.save("saved")
    shutil.copy("run/best.safetensors", "copied")
    assert command("export", "run", "--format=safetensors", "--out=exported").returncode == 0
    agent = pb.Agent("ppo", Panel(acted), hidden=[8])
    agent.load("copied", weights_only=True)
    agent.save("agent")
    for file in ("saved", "copied", "exported", "agent"):
        assert_array_equal(pb.Policy.load(file).act(PROBES), run.act(PROBES), strict=True)


def test_parts_are_matched_by_name() -> None:
    train_briefly(lambda: Panel(CHOICE), "unbroken")
    run = train_briefly(lambda: Panel(CHOICE), callbacks=lambda _: False)
    swapped = lambda: Panel(CHOICE, "ba")  # noqa: E731
    assert pb.load("run", swapped).evaluate(5, workers=1) == run.evaluate(5)
    heir = train_briefly(swapped, "heir", init="run", lr=0)
    agent = pb.Agent("ppo", swapped(), hidden=[8])
    agent.load("run", weights_only=True)
    assert_array_equal(agent.policy().act(PROBES), run.act(PROBES))
    assert json.loads((heir.folder / "spaces.json").read_text())["observation"]["keys"] == ["a", "b"]
    pb.resume("run", swapped, progress=False)
    assert outcome("run") == outcome("unbroken")


def clipped(env: Any, top: float = 1) -> Any:
    return wrappers.ClipReward(env, -1, top)


@pytest.mark.parametrize(
    ("other", "words", "name"),
    [
        (lambda: Panel(CHOICE), "lacks the wrapper ClipReward", "ClipReward"),
        (lambda: clipped(Panel(CHOICE), 2), "ClipReward has another max_reward", "ClipReward"),
        (
            lambda: wrappers.StickyAction(clipped(Panel(CHOICE)), 0.5),
            "adds the wrapper Sticky",
            "StickyAction",
        ),
        (lambda: clipped(Panel(CHOICE, top=9)), r"\['a'\] had float64\[1\] from", "observation_space"),
        (lambda: clipped(Panel(CHOICE, "ac")), r"had the parts \['a', 'b'\]", None),
        (lambda: clipped(Panel(spaces.Discrete(3))), "had 3 choices from -1", None),
    ],
)
def test_another_environment_is_refused_by_name_unless_it_is_meant(other: Any, words: str, name: Any) -> None:
    train_briefly(lambda: clipped(Panel(CHOICE)), steps=24)
    shutil.copy("run/best.safetensors", "best")
    for use in (
        lambda **meant: pb.load("run", other, **meant).evaluate(1),
        lambda **meant: train_briefly(other, "heir", 1, init="best", **meant),
        lambda **meant: pb.Agent("ppo", other(), hidden=[8]).load("best", weights_only=True, **meant),
        lambda **meant: pb.resume("run", other, progress=False, **meant),
    ):
        with pytest.raises(pb.InputError, match=words):
            use(allow_changed=[] if name else ["", "observation_space"])
        if name:
            use(allow_changed=[name])


def test_only_resuming_needs_the_same_task_and_watchers_never_count() -> None:
    make = lambda name="Pendulum-v1", **arguments: lambda: gymnasium.make(name, **arguments)  # noqa: E731
    train_briefly(make(g=9), steps=24)
    for other, words in ((make(g=2), "argument g"), (make(g=9, max_episode_steps=5), "TimeLimit")):
        assert pb.load("run", other).evaluate(1)["episodes"] == 1
        with pytest.raises(pb.InputError, match=words):
            pb.resume("run", other, steps=48)
    pb.resume("run", lambda: wrappers.RecordEpisodeStatistics(make(g=9.0)()), steps=48, progress=False)


def test_a_run_of_the_first_release_takes_its_spaces_from_beside_it() -> None:
    run = train_briefly(lambda: Panel(CHOICE), lr=0.1)
    file, beside = "run/checkpoint.safetensors", Path("run/spaces.json")
    with safe_open(file, "numpy") as opened:
        kept = {key: value for key, value in opened.metadata().items() if key in FIRST_METADATA}
    save_file({name: x for name, x in load_file(file).items() if "policy.action" not in name}, file, kept)
    assert_array_equal(pb.load("run").act(PROBES), run.act(PROBES))
    assert command("export", "run", "--format=safetensors", "--out=exported").returncode == 0
    assert_array_equal(pb.Policy.load("exported").act(PROBES), run.act(PROBES))
    stored = json.loads(beside.read_text())
    for damage in ("{", "[]", '{"action": 1}', json.dumps(stored | {"observation": 1})):
        beside.write_text(damage)
        with pytest.raises(pb.InputError, match="damaged"):
            pb.load("run")
    beside.write_text(json.dumps(stored | {"version": 2}))
    with pytest.raises(pb.InputError, match="have version 2"):
        pb.load("run")


FIRST_METADATA = (
    "format",
    "format_version",
    "state_version",
    "environment",
    "policy.activation",
    "policy.head",
)


def test_statistics_in_a_wrapper_are_refused_unless_they_are_frozen() -> None:
    def make(is_frozen: bool = False) -> Any:
        normalizing = wrappers.NormalizeObservation(Walk())
        normalizing.update_running_mean = not is_frozen
        return wrappers.ClipReward(normalizing, -1, 1)

    mode = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
    in_processes = gymnasium.vector.AsyncVectorEnv([make], **mode)
    for use in (
        lambda: train_briefly(make),
        lambda: pb.Agent("td3", make()),
        lambda: pb.Agent("td3", gymnasium.vector.SyncVectorEnv([make], **mode)),
        lambda: pb.Agent("td3", in_processes),
    ):
        with pytest.raises(pb.InputError, match=r"NormalizeObservation.*normalize_observations"):
            use()
    in_processes.close()
    train_briefly(lambda: make(is_frozen=True))


@pytest.mark.parametrize("unit", [1e-7, 1e5])
def test_td3_learns_in_any_unit_beside_a_constant(unit: float) -> None:
    space = spaces.Box(-np.inf, np.inf, (2,))
    make = lambda: wrappers.TransformObservation(Walk(), lambda x: np.append(unit * x, 1013), space)  # noqa: E731
    run = pb.train("td3", make, steps=3500, gamma=0.8, hidden=[16], batch=32, progress=False)
    assert run.evaluate(50)["mean_return"] > -1.5  # Standing still loses about 3.5.


class Scale(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Any, factor: float) -> None:
        super().__init__(env)
        self.factor = factor

    def observation(self, observation: Any) -> Any:
        return self.factor * observation


@pytest.mark.parametrize(
    ("wrap", "other"),
    [
        (lambda env: Scale(env, 1), lambda env: Scale(env, -1)),
        (
            lambda env: wrappers.TransformObservation(env, lambda x: 2 * x, None),
            lambda env: wrappers.TransformObservation(env, lambda x: -2 * x, None),
        ),
    ],
)
def test_a_wrappers_own_numbers_and_functions_are_compared(wrap: Any, other: Any) -> None:
    train_briefly(lambda: wrap(Walk()), "run")
    pb.load("run", lambda: wrap(Walk())).evaluate(1)
    with pytest.raises(pb.InputError, match="has another"):
        pb.load("run", lambda: other(Walk())).evaluate(1)


def test_a_running_mean_of_ones_own_is_refused() -> None:
    def make() -> Any:
        env = Scale(Walk(), 1)
        vars(env).update(mean=0.0, count=0)
        return env

    with pytest.raises(pb.InputError, match="keeps statistics"):
        train_briefly(make)


def test_a_score_is_not_scaled_by_normalize_reward() -> None:
    run = train_briefly(lambda: wrappers.NormalizeReward(Walk()), "run")
    raw = pb.load("run", Walk, allow_changed=["NormalizeReward"]).evaluate(5)
    assert run.evaluate(5)["mean_return"] == pytest.approx(raw["mean_return"])
