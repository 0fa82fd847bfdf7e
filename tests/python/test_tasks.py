"""MAML and SPDL on tasks from Python."""

from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from worlds import BRIEF, Walk, outcome

import pullback as pb


class Goals(Walk):
    """The goal is hidden."""

    task_space: Any = spaces.Box(-1, 1, (1,), np.float64)

    def set_task(self, task: Any) -> None:
        assert task in self.task_space
        self.goal = self.goal_of(task)

    def goal_of(self, task: Any) -> float:
        return float(task[0])

    def step(self, action: Any) -> Any:
        observation, reward, *_ = super().step(action)
        return observation, reward, False, False, {}


class Sides(Goals):
    task_space = spaces.Discrete(4, start=10)

    def goal_of(self, task: Any) -> float:
        return 1.0 if task % 2 else -1.0


def limited(kind: type[Goals]) -> Any:
    return lambda: gymnasium.wrappers.TimeLimit(kind(), 4)


MAML: dict[str, Any] = {"tasks": 2, "episodes": 10, "hidden": [8], "progress": False, "guards": False}


def test_maml_adapts_to_tasks_that_it_never_saw() -> None:
    seen = set()

    class Noting(Sides):
        def goal_of(self, task: Any) -> float:
            seen.add(task)
            return super().goal_of(task)

    def check(_: pb.Progress) -> None:  # Afterwards, the report plays the others.
        assert seen == {10, 11}

    run = pb.train("maml", limited(Noting), steps=3200, held_out=0.5, inner_lr=0.3, callbacks=check, **MAML)
    before, after, *_ = run.evaluate(20)["return_after_steps"]
    assert after > before + 0.3
    assert run.adapt(12).policy.act([0])[0] < 0 < run.adapt(13).policy.act([0])[0]
    measured, unmeasured = (run.adapt(12, steps=1, measure=each) for each in (True, False))
    assert len(measured.returns) == 2
    assert unmeasured.returns == measured.returns[:1]
    assert unmeasured.policy.act([0]) == measured.policy.act([0])


def test_maml_is_the_same_with_workers_and_after_resuming() -> None:
    pb.train("maml", limited(Goals), steps=480, out="here", log_every=1, **MAML)
    pb.train(
        "maml",
        limited(Goals),
        steps=480,
        out="there",
        log_every=1,
        workers=2,
        callbacks=lambda _: False,
        **MAML,
    )
    pb.resume("there", limited(Goals), workers=3, progress=False)
    assert outcome("here") == outcome("there")


def test_spdl_moves_its_tasks_to_the_target_and_is_the_same_with_workers() -> None:
    class Paying(Goals):
        def step(self, action: Any) -> Any:
            observation, reward, *rest = super().step(action)
            return observation, np.exp(reward), *rest

    options = BRIEF | {
        "steps": 1440,
        "teacher_update_frequency": 48,
        "teacher_update_offset": 0,
        "alpha_offset": 0,
        "checkpoint_seconds": 99,
    }
    options |= {
        "initial_task_mean": [-0.5],
        "target_task_mean": [0.5],
        "target_task_variance": 0.04,
        "alpha_percentage": 2,
    }
    options |= {"use_avg_performance": True, "test_every": 480}
    run = pb.train("spdl", limited(Paying), out="here", **options)
    assert run.metrics["task_mean_0"][-1] == pytest.approx(0.5, abs=0.2)
    pb.train(
        "spdl", limited(Paying), out="there", workers=2, callbacks=lambda now: now.steps < 100, **options
    )
    pb.resume("there", limited(Paying), workers=2, progress=False)
    assert outcome("here") == outcome("there")


def test_what_is_missing_is_named() -> None:
    with pytest.raises(pb.InputError, match=r"task_space and set_task"):
        pb.train("spdl", Walk)
    with pytest.raises(pb.InputError, match="TimeLimit"):
        pb.train("maml", Goals)
