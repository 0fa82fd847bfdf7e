"""Environments in worker processes."""

import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from worlds import Walk, outcome, run_script, start_script, train_briefly

import pullback as pb


@pytest.fixture(autouse=True)
def leaves_no_process() -> Iterator[None]:
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_workers_change_nothing(workers: int) -> None:
    length = 5
    here = train_briefly(lambda: Walk(length), "here")
    there = train_briefly(lambda: Walk(length), "there", workers=workers)
    assert outcome("here") == outcome("there")
    assert there.evaluate(9, workers=workers) == here.evaluate(9)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_closures_reach_processes_that_are_not_forked(method: str) -> None:
    run_script(f"""
        import multiprocessing
        from worlds import Walk, train_briefly
        if __name__ == "__main__":
            multiprocessing.set_start_method("{method}")
            length = 5
            train_briefly(lambda: Walk(length), "there", workers=1)
    """)
    train_briefly(lambda: Walk(5), "here")
    assert outcome("here") == outcome("there")


def test_workers_step_at_the_same_time_and_close_their_environments() -> None:
    run_script("""
        import multiprocessing, os, pathlib
        from worlds import Walk, train_briefly
        multiprocessing.set_start_method("fork")
        meeting = multiprocessing.Barrier(3)
        class Meeting(Walk):
            def step(self, action):
                meeting.wait(60)
                return super().step(action)
            def close(self):
                pathlib.Path(f"closed-{os.getpid()}").touch()
        train_briefly(Meeting, workers=3)
    """)
    assert len(list(Path().glob("closed-*"))) == 3


@pytest.mark.parametrize(
    ("die", "words"),
    [(lambda: os._exit(3), "exit code 3"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9")],
)
def test_a_dead_worker_is_reported_and_the_run_resumes(die: Any, words: str) -> None:
    class Doomed(Walk):
        def step(self, action: Any) -> Any:
            return die() if self.total_steps == 20 else super().step(action)

    with pytest.raises(pb.WorkerError, match=words):
        train_briefly(Doomed, workers=2)
    assert pb.resume("run", Walk, progress=False).metrics["steps"][-1] == 96


def test_failures_in_making_and_exceptions_that_cannot_travel_are_reported() -> None:
    class PickyError(Exception):
        def __init__(self, first: int, second: int) -> None:
            super().__init__(f"{first} and {second}")

    def fail() -> None:
        raise PickyError(1, 2)

    with pytest.raises(pb.WorkerError, match="PickyError: 1 and 2"):
        train_briefly(fail, workers=2)
    with pytest.raises(pb.InputError, match="has no observation_space"):
        train_briefly(object, workers=2)


def test_workers_end_with_a_parent_that_is_killed() -> None:
    script = start_script("""
        import os, signal
        from worlds import Walk, train_briefly
        if __name__ == "__main__":
            train_briefly(Walk, workers=2, callbacks=lambda _: os.kill(os.getpid(), signal.SIGKILL))
    """)
    # The workers hold these pipes open as long as they live.
    assert script.communicate(timeout=120) == ("", "")
    assert pb.resume("run", Walk, progress=False).metrics["steps"][-1] == 96


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_no_two_workers_draw_the_same_numbers_and_a_seeded_program_repeats(method: str) -> None:
    printed = run_script(f"""
        import multiprocessing, random
        from worlds import *
        shared = np.random.default_rng(0)
        class Noisy(Walk):
            def __init__(self):
                super().__init__()
                random.seed(0)
            def reset(self, **options):
                with open("draws", "a") as file:
                    file.write(f"{{np.random.rand()}} {{random.random()}} {{shared.random()}}\\n")
                return super().reset(**options)
        if __name__ == "__main__":
            multiprocessing.set_start_method("{method}")
            gymnasium.register("Noisy-v0", Noisy, disable_env_checker=True)
            for out in "ab":
                np.random.seed(0)
                train_briefly(lambda: gymnasium.make("Noisy-v0"), out, 1, envs=2, workers=2)
                print(*sorted(Path("draws").read_text().split()))
                os.remove("draws")
    """)
    first, second = (line.split() for line in printed.splitlines())
    assert len(set(first)) == len(first) >= 12
    assert first == second


def test_an_environment_may_start_and_stop_processes() -> None:
    run_script("""
        import multiprocessing, signal, time
        from worlds import *
        class Simulated(Walk):
            def __init__(self):
                super().__init__()
                self.child = multiprocessing.Process(target=time.sleep, args=[999])
                self.child.start()
                self.program = subprocess.Popen(["sleep", "999"])
            def close(self):
                self.child.terminate()
                self.child.join()
                self.program.send_signal(signal.SIGINT)
                print(self.child.exitcode, self.program.wait(), file=open("ends", "w"), flush=True)
        if __name__ == "__main__":
            signal.signal(signal.SIGINT, signal.default_int_handler)
            train_briefly(Simulated, envs=1, workers=1)
    """)
    assert Path("ends").read_text().split() == [str(-signal.SIGTERM), str(-signal.SIGINT)]


class Counted(Walk):
    """Writes down each opening and closing, in any process."""

    task_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self) -> None:
        super().__init__()
        self.note(1)

    def set_task(self, task: Any) -> None:
        self.goal = task[0]

    def close(self) -> None:
        self.note(-1)

    def note(self, change: int) -> None:
        with Path("open").open("a") as file:
            print(change, file=file)


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ppo", {"envs": 2, "rollout": 8}),
        ("spdl", {"envs": 2, "rollout": 8, "test_every": 1, "log_every": 1, "mastery_grid": 5}),
        ("maml", {"episodes": 2, "tasks": 2}),
    ],
)
def test_scoring_and_reporting_open_no_more_than_training_needs(
    algorithm: str, options: Any, workers: int
) -> None:
    make = lambda: gymnasium.wrappers.TimeLimit(Counted(), 5)  # noqa: E731
    run = pb.train(algorithm, make, steps=32, workers=workers, progress=False, guards=False, **options)
    run.evaluate(9, workers=workers)
    counts = list(itertools.accumulate(map(int, Path("open").read_text().split())))
    tasks_at_once = min(workers, pb.usable_cores()) if algorithm == "maml" and workers else 1
    assert 2 <= max(counts) <= 2 * tasks_at_once
    assert counts[-1] == 0


@pytest.mark.parametrize(("workers", "threads"), [(2, 2), (2, 5), (5, 2)])
def test_maml_plays_tasks_side_by_side_and_opens_a_batch_for_each(workers: int, threads: int) -> None:
    meeting = multiprocessing.Barrier(2)

    class Meeting(Counted):
        def set_task(self, task: Any) -> None:
            super().set_task(task)
            if not Path(f"met-{os.getpid()}").exists():
                Path(f"met-{os.getpid()}").touch()
                meeting.wait(60)  # With one episode a task, only another task can come.

    make = lambda: gymnasium.wrappers.TimeLimit(Meeting(), 5)  # noqa: E731
    options: dict[str, Any] = {"tasks": 6, "episodes": 1, "progress": False, "guards": False}
    pb.train("maml", make, steps=120, workers=workers, threads=threads, out="spread", **options)
    assert max(itertools.accumulate(map(int, Path("open").read_text().split()))) == 2
    pb.train("maml", lambda: gymnasium.wrappers.TimeLimit(Counted(), 5), steps=120, out="here", **options)
    assert outcome("spread") == outcome("here")


def test_maml_repeats_with_a_global_stream_whichever_worker_is_slower() -> None:
    def train(slow_half: int) -> Any:
        class Noisy(Counted):
            def reset(self, **options: Any) -> Any:
                time.sleep(0.02 * ((self.goal > 0) == slow_half))
                self.goal += np.random.normal(0, 1e-3)
                return super().reset(**options)

        np.random.seed(0)
        options = {"tasks": 8, "episodes": 1, "workers": 2, "threads": 2, "progress": False, "guards": False}
        make = lambda: gymnasium.wrappers.TimeLimit(Noisy(), 5)  # noqa: E731
        pb.train("maml", make, steps=160, out=f"slow-{slow_half}", **options)
        return outcome(f"slow-{slow_half}")

    assert train(0) == train(1)


def test_spdls_tests_in_the_students_own_environments_change_nothing() -> None:
    for every in (1, 10**9):
        options = {"envs": 2, "rollout": 8, "log_every": 1, "test_every": every, "guards": False}
        pb.train("spdl", Counted, steps=96, out=f"every-{every}", progress=False, **options)
    tested, untested = (outcome(f"every-{every}")[0] for every in (1, 10**9))
    assert tested["policy.0.weight"] == untested["policy.0.weight"]


def test_a_stream_in_a_module_that_only_workers_import_differs_between_them() -> None:
    Path("lazy.py").write_text(
        "import numpy, worlds\n"
        "STREAM = numpy.random.default_rng(0)\n"
        "class Lazy(worlds.Walk):\n"
        "    def reset(self, **arguments):\n"
        "        with open('draws', 'a') as log: print(STREAM.random(), file=log)\n"
        "        return super().reset(**arguments)\n"
    )
    run_script("""
        import importlib
        from worlds import *
        if __name__ == "__main__":
            train_briefly(lambda: importlib.import_module("lazy").Lazy(), workers=2)
    """)
    draws = Path("draws").read_text().split()
    assert len(set(draws)) == len(draws) > 2
