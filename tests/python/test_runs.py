"""Runs from Python: their folders, callbacks, failures and interruptions."""

import json
import os
import signal
import struct
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal
from worlds import BRIEF, Walk, command, outcome, run_script, start_script, train_briefly

import pullback as pb


def test_a_built_in_name_gives_the_commands_own_run() -> None:
    run = pb.train("ppo", "CartPole-v1", seed=3, steps=2000, lambda_=0.9, lr=(1e-3, 0), progress=False)
    settings = ["--seed", "3", "--steps", "2000", "--set", "lambda=0.9", "--set", "lr=[1e-3,0]"]
    assert command("train", "ppo", "CartPole-v1", "--out", "theirs", *settings).returncode == 0
    assert run.folder.parent == Path("out")
    assert outcome(run.folder) == outcome("theirs")
    scores = json.loads(command("eval", "theirs", "--episodes", "5", "--json").stdout)
    assert run.evaluate(5).items() <= scores.items()
    assert run.act(np.zeros(4)) in (0, 1)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ppo", {"steps": 12_000, "rollout": 64}),
        ("ddpg", {"steps": 2500, "hidden": [16], "batch": 32}),
        ("td3", {"steps": 3500, "hidden": [16], "batch": 32}),
        (
            "sac",
            {"steps": 3500, "hidden": [16], "batch": 32, "warmup": 500, "actor_lr": 3e-3, "critic_lr": 3e-3},
        ),
    ],
)
def test_each_algorithm_learns_to_stay_near_the_goal(algorithm: str, options: dict[str, Any]) -> None:
    run = pb.train(algorithm, Walk, gamma=0.8, progress=False, **options)
    # Standing still loses about 3.5, and the best policy about 0.4.
    assert run.evaluate(50)["mean_return"] > -1.5
    assert run.act([0.8])[0] < 0 < run.act([-0.8])[0]


def test_the_command_and_plain_numpy_can_use_the_folder() -> None:
    run = train_briefly(Walk)
    assert run.config["environment"] == "python.Walk"
    assert "python.Walk" in Path("run/report.html").read_text()
    assert command("report", "run", "--out", "again.html").returncode == 0
    assert command("export", "run", "--format", "safetensors", "--out", "policy.safetensors").returncode == 0
    assert_array_equal(pb.Policy.load("policy.safetensors").act([0.5]), run.act([0.5]))
    for arguments in (["eval", "run"], ["train", "--resume", "run", "--steps", "999"]):
        refusal = command(*arguments)
        assert refusal.returncode == 2
        assert "Walk, which only Python can make" in refusal.stderr
    printed = run_script("""
        import sys
        sys.modules["gymnasium"] = sys.modules["cloudpickle"] = None
        import pullback
        print(pullback.load("run").act([0.5]).item())
        pullback.train("ppo", "Pendulum-v1", steps=1)
    """)
    assert float(printed) == run.act([0.5]).item()


def test_only_an_unchanged_namesake_gets_a_preset() -> None:
    preset = pb.train("ppo", "Pendulum-v1", steps=1, progress=False).config["gamma"]
    same = train_briefly(lambda: gymnasium.make("Pendulum-v1"), steps=1).config
    other = train_briefly(lambda: gymnasium.make("Pendulum-v1", g=2), "other", steps=1).config
    assert same["gamma"] == preset != other["gamma"]
    assert other["environment"] == "python.Pendulum-v1+g"
    lake = train_briefly(lambda: gymnasium.make("FrozenLake-v1", map_name="8x8"), "lake", steps=1).config
    own = train_briefly(type("PointMass2D", (Walk,), {}), "own", steps=1).config
    assert lake["environment"] == "python.FrozenLake-v1+map_name"
    assert own["environment"] == "python.PointMass2D+own"
    assert lake["entropy_weight"] > 0 == own["entropy_weight"]  # Only the first has discrete actions.


@pytest.mark.parametrize("workers", [0, 1])
def test_scoring_does_not_wait_for_ever(workers: int) -> None:
    class Endless(Walk):
        def step(self, action: Any) -> Any:
            return self.position, 0.0, False, False, {}

    train_briefly(Endless, steps=1)
    with pytest.raises(pb.InputError, match="not ended after 9 steps"):
        pb.load("run", Endless).evaluate(2, workers=workers, max_steps=9)
    limited = pb.load("run", lambda: gymnasium.wrappers.TimeLimit(Endless(), 9))
    assert limited.evaluate(99, workers=workers, max_steps=9)["mean_length"] == 9


def test_settings_come_from_a_file_and_then_from_keywords() -> None:
    Path("my.toml").write_text("gamma = 0.5\nclip = 0.1\n")
    config = train_briefly(
        Walk, steps=np.int64(1), config="my.toml", clip=np.float64(0.3), activation="relu"
    ).config
    assert [config[name] for name in ("gamma", "clip", "activation", "hidden")] == [0.5, 0.3, "relu", [8]]
    assert "gamma = 0.99\n    discount" in str(pb.options("ppo"))
    for options, words in (
        ({"gama": 1}, "mean 'gamma'"),
        ({"gamma": 2}, "from 0 to 1"),
        ({"threads": 0}, "at least 1 thread"),
        ({"precision": "half"}, "bfloat16"),
        ({"workers": -1}, "workers must be"),
        ({"workers": 1.5}, "workers must be a whole number, not 1.5"),
        ({"threads": "2"}, "threads must be a whole number, not '2'"),
        ({"out": "run"}, "already holds"),
    ):
        with pytest.raises(pb.InputError, match=words):
            train_briefly(Walk, **{"out": "refused"} | options)


def test_a_run_refuses_what_does_not_fit_it() -> None:
    run = train_briefly(Walk)
    with pytest.raises(pb.InputError, match=r"shape \(2,\)"):
        run.act([0, 0])
    with pytest.raises(pb.InputError, match="must be numbers"):
        run.act(Walk().reset())
    with pytest.raises(pb.NonFiniteError):
        run.act([np.nan])
    with pytest.raises(pb.InputError, match="only Python can make"):
        pb.load("run").evaluate()
    with pytest.raises(pb.InputError, match="but this environment has"):
        pb.resume("run", lambda: gymnasium.wrappers.RescaleAction(Walk(), np.float32(0), np.float32(1)))
    with pytest.raises(pb.InputError, match="part of a run"):
        run.policy.save("run/checkpoint.safetensors")
    with pytest.raises(pb.InputError, match="nowhere"):
        pb.load("nowhere")


def test_callbacks_see_each_row_and_may_stop_the_run() -> None:
    rows: list[pb.Progress] = []
    run = train_briefly(Walk, callbacks=[rows.append, lambda progress: progress.steps < 48])
    assert [(row.folder, row.steps, row.total_steps) for row in rows] == [
        (run.folder, 24, 96),
        (run.folder, 48, 96),
    ]
    assert_allclose([row.metrics["return"] for row in rows], run.metrics["return"], rtol=1e-5)
    pb.resume("run", Walk, progress=False)
    train_briefly(Walk, "unbroken")
    assert outcome("run") == outcome("unbroken")


def test_tensorboard_gets_each_row() -> None:
    from tensorboardX.proto.event_pb2 import Event

    run = train_briefly(Walk, callbacks=pb.TensorBoard())
    (file,) = Path("run/tensorboard").iterdir()
    records, logged = file.read_bytes(), {}
    while records:
        (size,) = struct.unpack_from("<Q", records)
        event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
        for value in event.summary.value:
            if value.tag == "return":
                logged[event.step] = value.simple_value
    assert logged == pytest.approx(
        dict(zip(run.metrics["steps"], run.metrics["return"], strict=True)), rel=1e-5
    )


class FragileWalk(Walk):
    def step(self, action: Any) -> Any:
        if self.total_steps == 20:
            raise KeyError("the simulator broke")
        return super().step(action)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_arrives_with_its_traceback_and_the_run_resumes_exactly(workers: int) -> None:
    with pytest.raises(KeyError, match="the simulator broke") as caught:
        train_briefly(FragileWalk, workers=workers)
    assert 'raise KeyError("the simulator broke")' in "".join(traceback.format_exception(caught.value))
    assert pb.load("run").metrics["steps"][-1] == 48
    pb.resume("run", Walk, workers=workers, progress=False)
    train_briefly(Walk, "unbroken")
    assert outcome("run") == outcome("unbroken")


def test_episodes_that_cannot_be_played_again_restart_with_a_warning() -> None:
    def unrepeatable() -> Any:
        space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        return gymnasium.wrappers.TransformObservation(
            Walk(99), lambda x: x + np.random.default_rng().random(), space
        )

    train_briefly(unrepeatable, steps=24, rollout=2)
    with pytest.warns(UserWarning, match="resumed with new"):
        assert pb.resume("run", unrepeatable, steps=48, progress=False).metrics["steps"][-1] == 48


@pytest.mark.parametrize(
    ("env", "workers", "number"),
    [
        ('"Pendulum-v1"', 0, signal.SIGINT),
        ("Walk", 0, signal.SIGINT),
        ("Walk", 2, signal.SIGINT),
        ("Walk", 2, signal.SIGTERM),
    ],
)
def test_a_signal_saves_and_then_has_its_usual_effect(env: str, workers: int, number: int) -> None:
    script = start_script(f"""
        import signal
        from worlds import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def announce(progress):
            if progress.steps == 24:
                print("started", flush=True)
        if __name__ == "__main__":
            options = dict(workers={workers}, callbacks=announce, progress=True, checkpoint_seconds=1e9)
            train_briefly({env}, steps=10**9, **options)
    """)
    assert script.stdout is not None
    script.stdout.readline()
    os.killpg(script.pid, number)
    errors = script.communicate()[1]
    assert script.returncode == -number
    assert errors.count("KeyboardInterrupt") == (number == signal.SIGINT)
    steps = int(pb.load("run").metrics["steps"][-1])
    assert f"Saved at step {steps}." in errors
    rows: list[pb.Progress] = []
    pb.resume("run", Walk if env == "Walk" else None, steps=steps + 1, callbacks=rows.append, progress=False)
    assert [row.steps for row in rows] == [steps + 24]


def test_a_second_ctrl_c_breaks_into_an_environment_that_hangs() -> None:
    class Stuck(Walk):
        def step(self, action: Any) -> Any:
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
            pytest.fail("the second signal was held back too")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train_briefly(Stuck)
    finally:
        signal.signal(signal.SIGINT, before)


def test_other_threads_run_while_it_trains() -> None:
    """No Python code runs in this run until it ends, and only the other thread can end it."""
    run_script("""
        import os, pathlib, signal, threading, time
        import pullback
        def stop_once_started():
            while not pathlib.Path("run/config.toml").exists():
                time.sleep(0.01)
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGTERM)
        signal.signal(signal.SIGTERM, lambda *_: None)
        threading.Thread(target=stop_once_started).start()
        run = pullback.train("ppo", "Pendulum-v1", out="run", steps=10**8, log_every=10**8, guards=False)
        assert not run.metrics
    """)


def test_runs_in_threads_do_not_disturb_each_other() -> None:
    meeting = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda out: train_briefly(Walk, out, callbacks=lambda _: meeting.wait(60)), "ab"))
    assert outcome("a") == outcome("b")


def test_progress_and_warnings_reach_the_user(capfd: pytest.CaptureFixture[str]) -> None:
    pb.train("ppo", Walk, steps=24, **BRIEF | {"progress": True})
    assert "100%  24 steps" in capfd.readouterr().err
    with pytest.warns(UserWarning, match="gradient"):
        train_briefly(Walk, steps=9000, rollout=256, guards=True, value_weight=0, checkpoint_seconds=99)
    assert capfd.readouterr() == ("", "")


def test_the_spaces_of_a_run_are_strict_json_with_a_version() -> None:
    class Unbounded(Walk):
        def __init__(self) -> None:
            super().__init__()
            self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))

    run = train_briefly(Unbounded)
    file = Path("run/spaces.json")
    stored = json.loads(file.read_text())
    assert stored["action"] == {
        "kind": "box",
        "shape": [1],
        "dtype": "float32",
        "low": [None],
        "high": [None],
    }
    assert run.evaluate(1)["episodes"] == 1
    with pytest.raises(pb.InputError, match="part of a run"):
        run.policy.save(file)


def test_a_callback_gets_the_policy_of_its_moment() -> None:
    rows: list[pb.Progress] = []
    run = train_briefly(Walk, callbacks=rows.append, checkpoint_seconds=1e9, lr=0.1)
    shorter = train_briefly(Walk, "shorter", steps=48, lr=0.1)
    assert rows[-1].policy.act([0.5]) == run.act([0.5]) != shorter.act([0.5]) == rows[1].policy.act([0.5])


@pytest.mark.parametrize("out", ["run", None])
def test_a_run_stays_where_it_began(out: Any) -> None:
    home = Path.cwd()
    Path("simulator").mkdir()
    Path("my.toml").write_text("gamma = 0.5")

    def make() -> Walk:
        os.chdir(home / "simulator")
        return Walk()

    run = train_briefly(make, out, config="my.toml", callbacks=pb.TensorBoard())
    assert run.folder == home / (out or "out/ppo-python.Walk-1")
    assert (run.config["gamma"], run.metrics["steps"][-1], list(Path().iterdir())) == (0.5, 96, [])


class Wide(pb.Mlp):
    def __init__(self, name: str, inputs: int, outputs: int) -> None:
        super().__init__(name, inputs, [5], outputs)


@pytest.mark.parametrize("env", ["Pendulum-v1", "worlds:Walk", "MountainCar-v0", Walk])
@pytest.mark.parametrize("options", [{}, {"network": Wide}])
@pytest.mark.filterwarnings("ignore:the report has no video")
def test_the_call_that_a_stopped_run_prints_resumes_it(env: Any, options: dict[str, Any], capfd: Any) -> None:
    train_briefly(env, callbacks=lambda _: False, progress=True, **options)
    call = capfd.readouterr().err.partition("To continue: ")[2]
    assert eval(call, {"pullback": pb, "env": env, **options}).metrics["steps"][-1] == 96


def test_metrics_are_the_same_after_a_spreadsheet() -> None:
    run, file = train_briefly("Pendulum-v1"), Path("run/metrics.csv")
    clean = run.metrics
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    np.testing.assert_equal(run.metrics, clean)


def test_a_wrong_seed_or_count_is_named() -> None:
    run = train_briefly("Pendulum-v1")
    for name, call in [
        ("seed", lambda: run.evaluate(1, seed=-1)),
        ("seed", lambda: run.reseed(2**64)),
        ("episodes", lambda: run.evaluate(1.5)),
        ("threads", lambda: pb.compile(abs, threads=1.5)),
    ]:
        with pytest.raises(pb.InputError, match=f"^{name} must be"):
            call()
