"""Every release's stored data still serves. record.py says how it was made."""

import csv
import ctypes
import pickle
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import layout
import numpy as np
import pytest
from command import answer, run, settings
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file
from tiny_runs import Corridor, new_teacher, teach

import pullback as pb

HERE = Path(__file__).parent
RELEASES = sorted(file.parent for file in HERE.glob("*/surface.txt"))
BUILT_IN_RUNS = [
    file.parent
    for release in RELEASES
    for file in sorted(release.glob("stored/*/config.toml"))
    if not file.with_name("spaces.json").exists()
]
CHECKPOINT, BEST = "checkpoint.safetensors", "best.safetensors"
WEIGHTS = re.compile(r"agent\.(actor|critic\d*)\.")


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def stored(request):
    return Path(shutil.copytree(request.param / "stored", "stored"))


@pytest.fixture(params=BUILT_IN_RUNS, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}")
def folder(request):
    return Path(shutil.copytree(request.param, "run"))


def config_of(folder):
    return tomllib.loads((folder / "config.toml").read_text())


def rows_of(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def weights_of(file):
    weights = {name: value for name, value in layout.read(file)[0].items() if WEIGHTS.match(name)}
    assert weights
    return np.concatenate([weights[name].ravel() for name in sorted(weights)])


def rates_of(folder):
    return [key for key in ("lr", "actor_lr", "critic_lr", "max_kl") if key in config_of(folder)]


def observations_for(file):
    """Of many sizes, so that some are clipped and some saturate nothing."""
    size = len(layout.read(file)[0]["policy.0.weight"])
    return (np.random.default_rng(1).normal(size=(64, size)) * np.geomspace(0.01, 30, 64)[:, None]).astype(
        np.float32
    )


def assert_acts_as(file, act):
    observations = observations_for(file)
    assert_allclose(np.reshape(act(observations), (64, -1)), layout.act(file, observations), atol=1e-4)


def in_c(header):
    """An exported header's function, for a batch."""
    Path("host.c").write_text(
        f'#include "{header}"\n'
        "const int action_size = POLICY_ACTION_SIZE;\n"
        "void act(const float* rows, int count, float* actions) {\n"
        "  for (int i = 0; i < count; ++i)\n"
        "    policy_act(rows + i * POLICY_OBSERVATION_SIZE, actions + i * POLICY_ACTION_SIZE);\n"
        "}\n"
    )
    subprocess.run(["cc", "-std=c99", "-shared", "-fPIC", "host.c", "-lm", "-o", "host.so"], check=True)
    library = ctypes.CDLL(str(Path("host.so").absolute()))

    def act(rows):
        actions = np.full((len(rows), ctypes.c_int.in_dll(library, "action_size").value), np.nan, np.float32)
        library.act(rows.ctypes, len(rows), actions.ctypes)
        return actions

    return act


def test_no_algorithm_is_left_out():
    assert {config_of(each)["algorithm"] for each in BUILT_IN_RUNS} >= {
        "ppo",
        "ddpg",
        "td3",
        "sac",
        "shac",
        "maml",
        "spdl",
    }


def test_a_run_acts_by_the_documented_layout(folder):
    assert_acts_as(folder / CHECKPOINT, pb.load(folder).act)
    assert_acts_as(folder / BEST, pb.Policy.load(folder / BEST).act)


def test_a_run_exports(folder):
    run("export", folder, "--format=c", "--out=policy.h")
    assert_acts_as(folder / CHECKPOINT, in_c("policy.h"))
    run("export", folder / BEST, "--format=safetensors", "--out=policy.safetensors")
    assert_acts_as(folder / BEST, lambda rows: layout.act("policy.safetensors", rows))


def test_a_run_is_evaluated(folder):
    least, most = {  # For one step
        "Acrobot-v1": (-1, 0),
        "CartPole-v1": (1, 1),
        "MountainCarContinuous-v0": (-0.1, 100),
        "CartPoleSwingUp": (-1e3, 2),
        "Navigation2D": (-10.5 * 2**0.5, 0),
        "Pendulum-v1": (-16.3, 0),
        "PointMass3D": (0, 1),
    }[config_of(folder)["environment"]]
    for path in (folder, folder / BEST):
        score = answer("eval", path, "--episodes=3")
        assert score["episodes"] == 3
        assert least - 1e-6 <= score["mean_return"] / score["mean_length"] <= most + 1e-6


def test_a_run_is_explained_and_reported(folder):
    paths = [path for loss in answer("explain", folder)["losses"] for path in loss["paths"]]
    reached = {f"agent.{path['parameter']}" for path in paths if path["exists"]}
    assert reached >= set(filter(WEIGHTS.match, layout.read(folder / BEST)[0]))
    run("report", folder)
    assert config_of(folder)["environment"] in (folder / "report.html").read_text()


def test_a_run_resumes(folder):
    rows, weights = rows_of(folder), weights_of(folder / CHECKPOINT)
    steps, updates = int(rows[-1]["steps"]), int(rows[-1]["updates"])
    assert answer("train", "--resume", folder)["steps"] == steps
    assert_array_equal(weights_of(folder / CHECKPOINT), weights)

    end = answer("train", "--resume", folder, "--steps", 2 * steps, "--threads=1")
    assert end["steps"] == layout.read(folder / CHECKPOINT)[0]["run.steps"] >= 2 * steps
    assert end["updates"] >= 2 * updates
    assert rows_of(folder)[: len(rows)] == rows
    assert int(rows_of(folder)[len(rows)]["steps"]) > steps
    assert (weights_of(folder / CHECKPOINT) != weights).any()


def test_a_run_resumes_from_its_own_weights(folder):
    config, weights = folder / "config.toml", weights_of(folder / CHECKPOINT)
    config.write_text(re.sub(rf"(?m)^({'|'.join(rates_of(folder))}) = .*", r"\1 = 1e-30", config.read_text()))
    tensors, metadata = layout.read(folder / CHECKPOINT)
    # Otherwise the new rates would be refused.
    kept = {key: value for key, value in metadata.items() if not re.match("settings|.*_crc32", key)}
    save_file(tensors, folder / CHECKPOINT, kept)
    run("train", "--resume", folder, "--steps", 2 * config_of(folder)["steps"], "--threads=1")
    assert_allclose(weights_of(folder / CHECKPOINT), weights, atol=1e-6)


@pytest.mark.parametrize("file", [CHECKPOINT, BEST])
def test_a_run_starts_another_that_is_written_alike(folder, file):
    config = config_of(folder)
    standing_still = settings(" ".join(f"{rate}=1e-30" for rate in rates_of(folder)))
    run(
        "train",
        config["algorithm"],
        config["environment"],
        "--config",
        folder / "config.toml",
        "--seed=2",
        "--init",
        folder if file == CHECKPOINT else folder / file,
        "--out=new",
        "--threads=1",
        *standing_still,
    )
    new = Path("new", file)
    assert_allclose(weights_of(new), weights_of(folder / file), atol=1e-6)

    # The best policy's file holds exactly the documented tensors.
    documented, (tensors, metadata) = layout.read(folder / BEST)[0], layout.read(new)
    for name in documented.keys() - ({"run.score"} if file == CHECKPOINT else set()):
        assert (tensors[name].shape, tensors[name].dtype) == (documented[name].shape, documented[name].dtype)
    old_metadata = layout.read(folder / file)[1]
    assert metadata.keys() >= old_metadata.keys()
    for key in ("format", "algorithm", "environment", "policy.activation", "policy.head"):
        assert metadata.get(key) == old_metadata.get(key)


def test_a_maml_run_adapts(stored):
    run("adapt", stored / "maml", "--task=0.3,-0.2", "--steps=0", "--out=unadapted.safetensors")
    assert_acts_as(stored / "maml" / CHECKPOINT, pb.Policy.load("unadapted.safetensors").act)
    result = answer("adapt", stored / "maml", "--task=0.3,-0.2", "--steps=2", "--out=adapted.safetensors")
    assert len(result["return_after_steps"]) == 3
    assert (
        layout.read("adapted.safetensors")[0]["policy.0.weight"]
        != layout.read("unadapted.safetensors")[0]["policy.0.weight"]
    ).any()


def test_single_files_act_by_the_documented_layout(stored):
    (curriculum,) = [*stored.glob("own_lesson"), *stored.glob("own_curriculum")]
    for file in (stored / "policy.safetensors", curriculum / CHECKPOINT):
        assert_acts_as(file, pb.Policy.load(file).act)
    agent = stored / "agent.safetensors"
    check = assert_plays_corridor_as if "policy.spaces" in layout.read(agent)[1] else assert_acts_as
    check(agent, pb.Policy.load(agent).act)


def assert_plays_corridor_as(file, act):
    """Returns the episode's return."""
    env, total = Corridor(), 0
    observation, _ = env.reset()
    for _ in range(5):
        expected = layout.act(file, [[*np.eye(6)[observation["clock"] - 1], *observation["place"]]])
        assert_allclose(act(observation), expected, atol=1e-4)
        assert act(observation) in env.action_space
        observation, reward, *_ = env.step(expected)
        total += reward
    return total


def test_a_python_run_acts_in_its_spaces_and_is_scored(stored):
    folder = stored / "python"
    total = assert_plays_corridor_as(folder / CHECKPOINT, pb.load(folder).act)
    assert pb.load(folder, Corridor).evaluate(2)["mean_return"] == pytest.approx(total, abs=1e-3)
    run("export", folder, "--format=c", "--out=policy.h")
    assert_acts_as(folder / CHECKPOINT, in_c("policy.h"))
    run("report", folder)
    assert (folder / "report.html").stat().st_size > 0


def test_a_python_run_starts_another_and_resumes(stored):
    folder = stored / "python"
    new = pb.train("ppo", Corridor, config=folder / "config.toml", init=folder, seed=2, lr=0, progress=False)
    assert_allclose(weights_of(new.folder / CHECKPOINT), weights_of(folder / CHECKPOINT), atol=1e-6)
    # A warning is an error here, so the episodes in progress go on too.
    assert pb.resume(folder, Corridor, steps=192, progress=False).metrics["steps"].tolist() == [96, 192]


def test_an_agent_goes_on(stored):
    file, env = stored / "agent.safetensors", Corridor()
    agent = pb.Agent("td3", env, seed=2, hidden=[4], replay=32, warmup=8, batch=4)
    agent.load(file)
    assert_plays_corridor_as(file, agent.policy().act)
    agent.observe(*env.step(agent.act(env.reset()[0])))
    assert agent.ready()  # A new one would still be warming up.
    agent.update()
    assert agent.take_metrics()["replay_fill"] == pytest.approx(21 / 32)


def test_a_teachers_weights_load_and_are_written_alike(stored):
    # The covariance's Cholesky factor is [[2, 0], [1, 3]].
    assert_allclose(np.load(stored / "teacher.npy"), [1, -2, np.log(2), np.log(3), 1], atol=1e-6)
    teacher = pb.SelfPacedTeacher([-9, -9], [9, 9], 1, 0, 1, 10, 10, pb.PercentageAlphaFunction(1, 1))
    teacher.load(stored / "teacher.npy")
    assert_allclose(teacher.mean, [1, -2], atol=1e-5)
    assert_allclose(teacher.covariance, [[4, 2], [2, 10]], atol=1e-5)
    teacher.save("again.npy")
    assert_allclose(np.load("again.npy"), np.load(stored / "teacher.npy"), atol=1e-6, strict=True)


def test_a_pickled_teacher_goes_on_as_an_unbroken_one(stored):
    teacher = pickle.loads((stored / "teacher.pickle").read_bytes())
    before = teacher.mean
    unbroken = teach(new_teacher(), 45)
    assert_allclose(teach(teacher, 20).mean, unbroken.mean, atol=1e-5)
    assert not np.allclose(teacher.mean, before, atol=1e-2)
