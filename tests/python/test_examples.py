"""The examples. Those that need Meta-World or Stable-Baselines3 run only where that is installed."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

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


@needs("metaworld")
def test_meta_world_trains_scores_and_resumes() -> None:
    arguments = ["--benchmark", "ML1", "--out", "run", "--json", "--goals", "2", "--workers", "2"]
    arguments += ["--set", "tasks=1", "--set", "episodes=2"]
    first = json.loads(run_example("maml_metaworld.py", *arguments, "--steps", "1"))
    assert (first["steps"], first["goals"], list(first["by_task"])) == (2000, 2, ["reach-v3"])
    assert first["return_before"] != first["return_after"]
    assert [score["goal"] >= 50 for score in json.loads(Path("run/scores-2000.json").read_text())] == [
        True,
        True,
    ]
    assert json.loads(run_example("maml_metaworld.py", *arguments, "--steps", "2001"))["steps"] == 4000


@needs("metaworld")
@needs_mpi
def test_meta_world_on_two_ranks_is_as_in_one_process() -> None:
    arguments = ["--benchmark", "ML1", "--json", "--goals", "2", "--steps", "1"]
    arguments += ["--set", "tasks=2", "--set", "episodes=1"]
    alone = run_example("maml_metaworld.py", *arguments, "--out", "alone")
    assert run_example("maml_metaworld.py", *arguments, "--out", "spread", "--mpi", ranks=2) == alone
    assert outcome("spread") == outcome("alone")
