"""The examples. Those that need Meta-World or Stable-Baselines3 run only where that is installed."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from test_ranks import needs_mpi
from worlds import MPIRUN, outcome

import pullback as pb

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name: str, *arguments: str, ranks: int = 0) -> str:
    settings = os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])}
    command = [*([MPIRUN, "-n", str(ranks)] if ranks else []), sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, env=settings, stdout=subprocess.PIPE, text=True, check=True).stdout


def needs(module: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(importlib.util.find_spec(module) is None, reason=f"{module} is not installed")


def test_sac_learns() -> None:
    assert "Mean return" in run_example("sac.py")


def test_a_learner_that_tunes_itself_reaches_riccatis_optimum() -> None:
    fixed, tuned, least = map(float, re.findall(r"\d+\.\d+", run_example("meta_gradient.py")))
    assert least <= tuned < 1.01 * least < fixed / 2


@needs("matplotlib")
def test_the_quadrotor_is_meta_trained_and_exported() -> None:
    assert len(run_example("meta_quadrotor.py", "--iterations", "1", "--out", ".").splitlines()) == 3
    assert "policy_act" in Path("quadrotor.h").read_text()


@needs("optuna")
def test_optuna_searches() -> None:
    assert "The best return" in run_example("search.py", "--steps", "5000", "--trials", "7")


@needs("stable_baselines3")
def test_the_teacher_updates_from_a_stable_baselines3_student() -> None:
    assert "step    12288: the gate is at" in run_example("spdl_sb3.py", "--steps", "14000")


def test_rl2_finds_the_goal_and_remembers_it() -> None:
    first, second = map(float, re.findall(r"-\d+\.\d", run_example("rl2.py", "--steps", "150000")))
    assert -30 < first < second  # The mean distance to a goal is 0.383, for 100 steps.


@needs("mujoco")
@pytest.mark.parametrize(
    ("method", "keys"), [("maml", ["return_before", "return_after"]), ("told", ["return"])]
)
def test_the_cheetah_trains_and_is_scored(method, keys) -> None:
    arguments = ["--method", method, "--out", "run", "--json", "--steps", "1", "--trials", "1"]
    assert list(json.loads(run_example("maml_cheetah.py", *arguments))) == keys
    with pytest.raises(subprocess.CalledProcessError):
        run_example("maml_cheetah.py", *arguments, "--method", "first-order")


@needs("mujoco")
def test_the_cheetahs_tasks_pay_for_opposite_speeds(monkeypatch) -> None:
    monkeypatch.syspath_prepend(EXAMPLES)
    from maml_cheetah import Cheetah

    rewards = []
    for task in (0, 1):
        env = Cheetah(is_told=False)
        env.set_task(task)
        env.reset(seed=1)
        rewards.append(env.step(np.zeros(6))[1])
    assert rewards[0] == -rewards[1] != 0


@needs("metaworld")
def test_meta_world_trains_scores_and_resumes() -> None:
    arguments = ["--benchmark", "ML1", "--out", "run", "--json", "--goals", "2", "--workers", "2"]
    arguments += ["--set", "tasks=1", "--set", "episodes=2"]
    first = json.loads(run_example("maml_metaworld.py", *arguments, "--steps", "1"))
    assert (first["steps"], first["goals"], list(first["by_task"])) == (1200, 2, ["reach-v3"])
    assert first["return_before"] != first["return_after"]
    assert first["adaptation_episodes"] == 4
    assert sorted(score["goal"] for score in json.loads(Path("run/scores-1200.json").read_text())) == [50, 51]
    assert json.loads(run_example("maml_metaworld.py", *arguments, "--steps", "1201"))["steps"] == 2400


@needs("metaworld")
@pytest.mark.parametrize("name", ["push-v3", "door-open-v3", "basketball-v3", "drawer-close-v3"])
def test_episodes_that_share_a_simulator_are_meta_worlds_own(name, monkeypatch) -> None:
    monkeypatch.syspath_prepend(EXAMPLES)
    import metaworld
    import mujoco
    from metaworld_env import REPEAT, MetaWorld

    suite = metaworld.ML1(name, seed=0)

    class Cold(suite.train_classes[name]):
        """Looking at a step changes the solver's next guess, and so its last digits."""

        def __init__(self):
            super().__init__()
            self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART

    goals = [(Cold, task) for task in suite.train_tasks[:2]]
    pairs = []
    for number in (0, 0, 1):
        ours, theirs = MetaWorld(goals), goals[number][0]()
        ours.set_task(number)
        ours.reset()
        theirs.set_task(goals[number][1])
        pairs.append((ours, theirs, theirs.reset()[0]))
    for actions in np.random.default_rng(0).uniform(-1, 1, (12, len(pairs), 4)).astype(np.float32):
        for (ours, theirs, first), action in zip(pairs, actions, strict=True):
            seen, log_reward, *_ = ours.step(action)
            observation, reward, *_ = [theirs.step(action) for _ in range(REPEAT)][-1]
            assert seen[3:6] / 10 == pytest.approx(observation[:3] - first[:3], abs=1e-9)
            assert seen[:3] / 10 == pytest.approx(observation[4:7] - observation[:3], abs=1e-9)
            assert np.exp(log_reward) - 0.1 == pytest.approx(reward, abs=1e-9)


@needs("metaworld")
@needs_mpi
def test_meta_world_on_two_ranks_is_as_in_one_process() -> None:
    arguments = ["--benchmark", "ML1", "--json", "--goals", "2", "--steps", "1"]
    arguments += ["--set", "tasks=2", "--set", "episodes=1"]
    alone = run_example("maml_metaworld.py", *arguments, "--out", "alone")
    assert run_example("maml_metaworld.py", *arguments, "--out", "spread", "--mpi", ranks=2) == alone
    assert outcome("spread") == outcome("alone")
