"""record.py RECORD_OWN_CURRICULUM writes a release's surface.txt and stored/.

The target record_promises runs it.
"""

import contextlib
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import surface
import tiny_runs
from command import run

import pullback as pb


def write_agent():
    env = tiny_runs.Corridor()
    agent = pb.Agent("td3", env, hidden=[4], replay=32, warmup=8, batch=4)
    for _ in range(4):
        observation, _ = env.reset()
        for _ in range(5):
            observation, *outcome = env.step(agent.act(observation))
            agent.observe(observation, *outcome)
            if agent.ready():
                agent.update()
    agent.save("agent.safetensors")


def write_teacher():
    start = {"mean": [1, -2], "variance": [[4, 2], [2, 10]]}
    pb.SelfPacedTeacher([-9, -9], [9, 9], 1, 0, 1, 10, 10, pb.PercentageAlphaFunction(1, 1), start).save(
        "teacher.npy"
    )
    Path("teacher.pickle").write_bytes(pickle.dumps(tiny_runs.teach(tiny_runs.new_teacher(), 25)))


def write_stored(record_own_curriculum):
    for name in tiny_runs.BUILT_IN:
        tiny_runs.train(name, "--seed=1", "--out", name)
    brief = {"seed": 1, "steps": 96, "envs": 2, "rollout": 16, "progress": False}
    pb.train("ppo", tiny_runs.Corridor, out="python", hidden=[4], **brief)
    pb.train("ppo", tiny_runs.Corridor, out="own_network", network=tiny_runs.Skip, **brief)
    pb.train("ppo", tiny_runs.Doors, out="memory", hidden=[4], memory=3, **brief)
    subprocess.run([record_own_curriculum, "own_curriculum"], check=True)
    run("export", "spdl", "--format=safetensors", "--out=policy.safetensors")
    write_agent()
    write_teacher()
    for report in Path().glob("*/report.html"):
        report.unlink()


if __name__ == "__main__":
    release = Path(__file__).parent / pb.__version__.rpartition(".")[0]
    if (release / "stored").exists():
        sys.exit(
            f"{release} is recorded already. Only if it has not been released, delete its stored/ first."
        )
    (release / "stored").mkdir(parents=True)
    with contextlib.chdir(release / "stored"):
        write_stored(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        (release / "surface.txt").write_text("\n".join(surface.lines()) + "\n")
