"""Threads share compiled work, whatever the environment, and bfloat16 still learns."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_array_equal
from worlds import Walk, outcome, run_script

import pullback as pb

WIDE: dict[str, Any] = {"hidden": [128, 128], "progress": False, "guards": False}


def running_threads() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


class Watched(Walk):
    """Notes the threads that step it, and how many there are."""

    def __init__(self, steppers: set[int], counts: set[int]) -> None:
        super().__init__()
        self.steppers, self.counts = steppers, counts
        self.task_space, self._max_episode_steps = spaces.Box(-1, 1, (1,)), 7

    def set_task(self, task: Any) -> None:
        self.goal = float(task[0])

    def step(self, action: Any) -> Any:
        self.steppers.add(threading.get_ident())
        self.counts.add(running_threads())
        return super().step(action)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ppo", {"steps": 1024, "envs": 8, "rollout": 32, "epochs": 2}),
        ("td3", {"steps": 140, "envs": 2, "warmup": 120}),
        ("maml", {"steps": 2000, "tasks": 2, "episodes": 32}),
    ],
)
def test_threads_share_the_updates_and_leave_the_environment_alone(algorithm: str, options: Any) -> None:
    for threads in (1, 3):
        steppers: set[int] = set()
        counts = {running_threads()}
        make = lambda steppers=steppers, counts=counts: Watched(steppers, counts)  # noqa: E731
        pb.train(algorithm, make, threads=threads, out=f"run{threads}", **WIDE, **options)
        assert steppers == {threading.get_ident()}
        assert (len(counts) > 1) == (threads > 1)
    assert outcome("run1") == outcome("run3")


def test_an_agent_shares_its_updates() -> None:
    states = []
    for threads in (1, 3):
        env, before = Walk(length=100), running_threads()
        agent = pb.Agent("ddpg", env, threads=threads, hidden=[256, 256], warmup=2)
        observation, _ = env.reset(seed=1)
        for _ in range(6):
            agent.observe(*env.step(agent.act(observation)))
            if agent.ready():
                agent.update()
        assert running_threads() == before + threads - 1
        states.append({name: value.numpy().tobytes() for name, value in agent.state.items()})
    assert states[0] == states[1]


def test_a_compiled_function_is_shared_and_survives_a_fork() -> None:
    run_script("""
        import multiprocessing, os
        import numpy as np
        import pullback as pb

        x = np.random.default_rng(0).integers(-3, 4, (300, 300)).astype(np.float32)
        square = pb.compile(threads=3)(lambda a: a @ a)
        expected = x @ x

        def check():
            before = len(os.listdir("/proc/self/task"))
            assert (square(x).numpy() == expected).all()
            assert len(os.listdir("/proc/self/task")) == before + 2

        check()
        child = multiprocessing.get_context("fork").Process(target=check)
        child.start()
        child.join()
        assert child.exitcode == 0
    """)
    with pytest.raises(pb.InputError, match="at least 1"):
        pb.compile(pb.tanh, threads=0)


def test_a_product_in_bfloat16_rounds_its_operands() -> None:
    a = np.array([[257, 259, 3]], np.float32)  # Both ties go to the even neighbour.
    assert_array_equal(
        pb.matmul(a, np.eye(3, dtype=np.float32), precision="bfloat16").numpy(), [[256, 260, 3]]
    )
    with pytest.raises(pb.InputError, match="bfloat16"):
        pb.Mlp("net", 3, [64], 1, precision="float16")


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [("ppo", {"steps": 12_000, "rollout": 64}), ("td3", {"steps": 3500, "batch": 32})],
)
def test_bfloat16_learns(algorithm: str, options: dict[str, Any], recwarn: Any) -> None:
    run = pb.train(algorithm, Walk, gamma=0.8, precision="bfloat16", progress=False, **options)
    assert run.config["precision"] == "bfloat16"
    # Standing still loses about 3.5, and the best policy about 0.4.
    assert run.evaluate(50)["mean_return"] > -1.5
    assert not [each for each in recwarn if "ratio" in str(each.message)]
