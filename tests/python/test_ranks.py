"""Training with an mpi4py communicator, under mpirun."""

import importlib.util
import json
import subprocess
from pathlib import Path

import pytest
from worlds import MPIRUN, Walk, outcome, run_script, train_briefly

import pullback as pb

needs_mpi = pytest.mark.skipif(
    not importlib.util.find_spec("mpi4py") or "Open MPI" not in subprocess.getoutput("mpirun --version"),
    reason="Open MPI or mpi4py is not installed",
)

# One job does it all, because starting takes longer than training.
SCRIPT = """
    import contextlib, json, signal
    from pathlib import Path
    from mpi4py import MPI
    from worlds import Walk, train_briefly
    import pullback as pb

    world, seen = MPI.COMM_WORLD, {}

    def attempt(name, call):
        try:
            seen[name] = call()
        except BaseException as error:
            seen[name] = f"{type(error).__name__}: {error}"

    class Fragile(Walk):
        def step(self, action):
            if world.rank == 2 and self.total_steps == 20:
                raise ZeroDivisionError("the simulator broke")
            return super().step(action)

    class Interrupted(Walk):
        def step(self, action):
            if world.rank == 1 and self.total_steps == 5:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    def train(out, env=Walk, **options):
        return train_briefly(env, out, comm=world, **options)

    rows = []
    attempt("action", lambda: train("whole", callbacks=rows.append).act([0.5]).tolist())
    seen["rows"] = len(rows)
    attempt("folder", lambda: str(train(None).folder))
    attempt("stopped", lambda: len(train("stopped", callbacks=lambda _: False).metrics["steps"]))
    attempt("broken", lambda: train("broken", Fragile))
    attempt("unmade", lambda: train("unmade", lambda: 1 / 0 if world.rank == 1 else Walk()))
    attempt("unlike", lambda: train("unlike", seed=world.rank // 2))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    attempt("interrupted", lambda: train("interrupted", Interrupted))
    with contextlib.chdir("whole" if world.rank == 2 else "."):
        attempt("unseen", lambda: train("unseen"))
    pair = world.Split(world.rank // 2)
    if pair.size == 2:
        pb.resume("stopped", Walk, comm=pair, progress=False)
    Path(f"{world.rank}.json").write_text(json.dumps(seen))
"""


@needs_mpi
def test_three_ranks_train_stop_and_fail_as_one() -> None:
    run_script(SCRIPT, MPIRUN, "--timeout", "300", "-n", "3")
    seen = [json.loads(Path(f"{rank}.json").read_text()) for rank in range(3)]
    alone = train_briefly(Walk, "alone")
    assert [each["rows"] for each in seen] == [4, 0, 0]
    for rank, each in enumerate(seen):
        assert each["action"] == alone.act([0.5]).tolist()
        assert each["folder"] == "out/ppo-python.Walk-1"
        assert each["stopped"] == 1
        for name, culprit in (("broken", 2), ("unmade", 1)):
            assert each[name].startswith(
                "ZeroDivisionError" if rank == culprit else f"Error: on rank {culprit}: "
            )
        assert "the simulator broke" in each["broken"]
        assert "rank 0 has 'seed = 0" in each["unlike"]
        assert each["interrupted"].startswith("KeyboardInterrupt")
        assert "cannot read unseen" in each["unseen"]
    assert not Path("unlike").exists()
    pb.resume("broken", Walk, progress=False)
    assert outcome("whole") == outcome("stopped") == outcome("broken") == outcome("alone")


def test_anything_but_a_communicator_is_refused() -> None:
    with pytest.raises(pb.InputError, match="comm must be an mpi4py intracommunicator"):
        train_briefly(Walk, comm=2)
