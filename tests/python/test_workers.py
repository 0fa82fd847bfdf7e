"""Environments in worker processes."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
