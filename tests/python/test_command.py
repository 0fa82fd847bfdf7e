"""The command that pip installs, and the same from Python, on Gymnasium's environments."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from worlds import Walk, outcome, train_briefly

import pullback as pb
from pullback._paying_workers import is_stock, workers_that_pay

SMALL = [
    f"--set={each}"
    for each in ("envs=2", "rollout=16", "hidden=4", "epochs=1", "log_every=1", "guards=false")
]
MODULE = """
import gymnasium, numpy as np, os, pathlib, time, worlds
pathlib.Path("imported").touch()

class Shown(worlds.Walk):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    def __init__(self, render_mode=None):
        super().__init__(length=5)
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Box(-0.1, 0.1, (1,))
    def render(self):
        return np.full((16, 32, 3), 40 * self.steps, np.uint8)

class Slow(worlds.Walk):
    def step(self, action):
        pathlib.Path(f"stepped-{os.getpid()}").touch()
        time.sleep(0.002)
        return super().step(action)

gymnasium.register("Shown-v0", Shown, disable_env_checker=True)
"""


@pytest.fixture(autouse=True)
def with_a_module(in_scratch_folder, monkeypatch):
    Path("mine.py").write_text(MODULE)
    monkeypatch.setenv("PYTHONPATH", f"{Path(__file__).parent}{os.pathsep}{Path(pb.__file__).parents[1]}")


def words(*arguments):
    return [sys.executable, "-P", "-m", "pullback", *arguments]


def pullback(*arguments, status=0):
    result = subprocess.run(words(*arguments), capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout if status == 0 else result.stderr


def greys_in(video):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-i", video, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    pixels = subprocess.run(command, capture_output=True, check=True).stdout
    return np.frombuffer(pixels, np.uint8).reshape(-1, 16 * 32 * 3).mean(1)


def test_every_command_works_on_a_registered_id():
    pullback("train", "ppo", "MountainCar-v0", "--steps=64", "--out=run", *SMALL)
    pullback("train", "--resume=run", "--steps=128")
    assert json.loads(pullback("eval", "run", "--episodes=2", "--json"))["mean_return"] == -200
    assert "actor.0.weight" in pullback("explain", "run")
    assert "none failed" in pullback("gradcheck", "run", "--order=1")
    pullback("export", "run", "--format=onnx", "--out=policy.onnx")
    pullback("report", "run")
    assert pb.load("run").metrics["steps"][-1] == 128


@pytest.mark.parametrize("name", ["mine:Shown", "mine:Shown-v0"])
def test_a_folder_never_imports_what_it_was_trained_on_and_the_report_has_a_video(name):
    pullback("train", "ppo", name, "--steps=64", "--out=run", *SMALL)
    video = Path("run/episode.webm").read_bytes()
    assert base64.b64encode(video).decode() in Path("run/report.html").read_text()
    assert greys_in("run/episode.webm") == pytest.approx(range(0, 201, 40), abs=4)

    Path("imported").unlink()
    assert "--env" in pullback("eval", "run", status=2)
    pullback("report", "run")
    assert not Path("imported").exists()
    pullback("eval", "run", "--env", name, "--episodes=1", "--video=video.mp4")
    assert len(greys_in("video.mp4")) == 6


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MountinCar-v0", "MountainCar"),
        ("nowhere:make", "cannot import nowhere"),
        ("mine:make", "no function make"),
        ("mine.py:Shown", "name a module"),
    ],
)
def test_a_wrong_name_is_bad_input(name, cause):
    message = pullback("train", "ppo", name, status=2)
    assert cause in message
    assert "Traceback" not in message


def test_a_slow_environment_gets_workers_unasked_with_the_same_bits():
    pullback("train", "ppo", "mine:Slow", "--steps=32", "--out=here", "--workers=0", *SMALL)
    assert len(list(Path().glob("stepped-*"))) == 1
    pullback("train", "ppo", "mine:Slow", "--steps=32", "--out=there", "--threads=2", *SMALL)
    assert len(list(Path().glob("stepped-*"))) == 1 + 3
    assert outcome("here") == outcome("there")


def test_workers_are_chosen_only_where_they_pay_and_share_nothing():
    assert [workers_that_pay(8, seconds, 4) for seconds in (1e-6, 1e-3)] == [0, 4]
    assert workers_that_pay(1, 1, 4) == 0
    env = gymnasium.make("MountainCar-v0")
    assert is_stock(env)
    assert not is_stock(gymnasium.wrappers.TransformReward(env, lambda reward: reward))
    assert not is_stock(Walk())


def test_a_sweep_that_is_killed_twice_ends_with_the_same_bytes():
    sweep = [
        "train",
        "ppo",
        "worlds:Walk",
        "--sweep=hidden=[3,3],4",
        "--seeds=2",
        "--steps=6400",
        *SMALL,
        "--set=checkpoint_seconds=0.02",
    ]
    scores = json.loads(pullback(*sweep, "--out=whole", "--json"))
    assert set(scores["settings"]) == {"hidden=3_3", "hidden=4"}
    resume = ["train", "--resume=killed", "--env=worlds:Walk"]
    for arguments, runs in (([*sweep, "--out=killed"], 1), (resume, 3)):
        process = subprocess.Popen(words(*arguments, "--threads=2"), stdout=subprocess.DEVNULL)
        while sum(each.stat().st_size > 2000 for each in Path("killed").glob("*=*/*/metrics.csv")) < runs:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
        process.wait()
    pullback(*resume)
    files = [each for each in Path("whole").glob("*/*/*") if each.name not in ("timing.csv", "report.html")]
    assert len(files) == 4 * 6
    for file in files:
        assert file.read_bytes() == Path("killed", *file.parts[1:]).read_bytes(), file


def test_python_sweeps_a_closure_and_extends_it():
    length = 5
    options = {
        "envs": 3,
        "rollout": 8,
        "epochs": 1,
        "hidden": [8],
        "lr": 1e-3,
        "log_every": 1,
        "guards": False,
        "progress": False,
    }
    first = pb.sweep(
        "ppo",
        lambda: Walk(length),
        {"lambda_": [0.5, 0.9]},
        seeds=1,
        seed=4,
        steps=48,
        out="sweep",
        **options,
    )
    assert list(first.settings) == ["lambda=0.5", "lambda=0.9"]
    longer = pb.resume_sweep("sweep", lambda: Walk(length), steps=96, progress=False)
    alone = pb.train("ppo", lambda: Walk(length), lambda_=0.9, seed=4, steps=96, **options)
    assert outcome(longer.runs[1].folder) == outcome(alone.folder)
    assert "lambda = 0.9" in pb.report([longer], "both.html").read_text()


def test_a_failure_in_a_sweep_reaches_the_caller():
    class Fragile(Walk):
        def step(self, action):
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        pb.sweep("ppo", Fragile, seeds=1, progress=False)


def test_a_run_explains_checks_samples_and_reports():
    run = train_briefly(Walk, initial_std=0.1, min_std=0, lr=0)
    assert run.explain()["loss"].norm("policy_loss", "actor.0.weight") > 0
    checks = run.gradcheck(order=2)
    assert len(checks) == 4
    assert all(checks.values())
    draws = run.act(np.zeros((4000, 1)), sample=True)
    assert (draws.mean(), draws.std()) == pytest.approx((run.act([0])[0], 0.1), abs=0.01)
    run.reseed(0)
    assert (run.act(np.zeros((4000, 1)), sample=True) == draws).all()
    assert run.report("page.html").stat().st_size > 10_000
    with pytest.raises(pb.InputError, match="does not render"):
        run.record("video.mp4")


def test_callbacks_see_evaluations_and_a_target_stops_the_run():
    seen = []
    run = train_briefly(
        Walk, steps=960, eval_every=48, stop_return=-1e9, callbacks=lambda now: seen.append(now.eval_return)
    )
    assert seen == [None, pytest.approx(run.evaluations["return"][0], rel=1e-5)]


def test_evaluation_leaves_a_global_stream_as_it_was():
    class Gusty(Walk):
        def step(self, action):
            return super().step(action + np.random.normal())

    for out, every in (("watched", 24), ("alone", 0)):
        np.random.seed(1)
        train_briefly(Gusty, out, eval_every=every)
    (watched, its_metrics), (alone, metrics) = outcome("watched"), outcome("alone")
    assert its_metrics == metrics
    assert all(watched[name] == alone[name] for name in alone if name.startswith("agent."))


def test_timing_an_environment_leaves_no_trace_in_the_run():
    def make():
        return gymnasium.wrappers.NormalizeReward(gymnasium.make("Pendulum-v1"))

    for workers in (None, 0):
        train_briefly(make, str(workers), workers=workers, threads=2)
    assert outcome("None") == outcome("0")


def test_the_best_policy_opens_as_a_run():
    run = train_briefly(Walk)
    best = pb.load("run/best.safetensors", Walk)
    assert (best.folder, best.evaluate(3)) == (run.folder, run.evaluate(3))
