"""MAML on Meta-World's ML1 and ML10 (Yu et al., 2019). Run the same command again to resume.

    pip install ".[metaworld]"
    python examples/maml_metaworld.py --benchmark ML1 --out out/ml1
    mpirun -n 5 python examples/maml_metaworld.py --benchmark ML1 --out out/ml1 --mpi    # needs mpi4py

Every goal is scored by itself: one episode before adapting to it and one after, both with the policy's mean
action. More would be the same, because the simulator is deterministic. An episode succeeds if any step does.
"""

import os

# Otherwise each process starts threads for SciPy's 3 x 3 matrices, and they take the other workers' cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import collections
import functools
import json
import signal
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import gymnasium
import metaworld
import numpy as np

import pullback as pb

EPISODE_STEPS = 500
STEPS = {"ML1": 1_500_000, "ML10": 4_000_000}
TEST_GOALS = {"ML1": 50, "ML10": 20}
OPTIONS: dict[str, Any] = {
    "hidden": [64, 64],
    "tasks": 5,
    "episodes": 10,
    "gamma": 0.97,
    "lambda": 0.9,
    "inner_lr": 0.1,
    "lr": (1e-3, 0),
    "log_every": 1,
}
MEASURES = ("success_before", "success_after", "return_before", "return_after")

# An observation is two frames and a hidden goal. A frame is the hand's position and opening, then the
# position and rotation of two objects. A network barely sees centimetres, so it is given decimetres from
# where the hand starts.
START, DECIMETRES = [0, 0.6, 0.2], [10] * 3
ORIGIN = np.array([*START, 0, *(START + [0] * 4) * 2] * 2 + START)
SCALE = np.array([*DECIMETRES, 1, *(DECIMETRES + [1] * 4) * 2] * 2 + DECIMETRES)

# A simulator's class, and one of Meta-World's Task objects
Goal = tuple[Any, Any]
Score = dict[str, Any]

# A simulator takes as long to build as an episode to play, so each process keeps those that it has.
idle: dict[Any, list[Any]] = collections.defaultdict(list)


def rescaled(observation: Any, *rest: Any) -> tuple[Any, ...]:
    """Whatever is absent or hidden is 0, and stays so."""
    return np.where(observation == 0, 0, (observation - ORIGIN) * SCALE), *rest


class MetaWorld(gymnasium.Env[Any, Any]):
    """All of a benchmark's goals as one environment, whose task is a goal's position in the list."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (39,), np.float64)
    action_space = gymnasium.spaces.Box(-1, 1, (4,))

    def __init__(self, goals: list[Goal]) -> None:
        self.task_space = gymnasium.spaces.Discrete(len(goals))
        self.goals = goals
        self.simulator: Any = None

    def set_task(self, task: int) -> None:
        self.close()
        kind, goal = self.goals[task]
        self.simulator = idle[kind].pop() if idle[kind] else kind()
        self.simulator.set_task(goal)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        # A batch is reset once before it is given its first task.
        return (np.zeros(39), {}) if self.simulator is None else rescaled(*self.simulator.reset())

    def step(self, action: Any) -> Any:
        return rescaled(*self.simulator.step(action))

    def close(self) -> None:
        if self.simulator is not None:
            idle[type(self.simulator)].append(self.simulator)
            self.simulator = None


def make_env(goals: list[Goal]) -> gymnasium.Env[Any, Any]:
    return gymnasium.wrappers.TimeLimit(MetaWorld(goals), EPISODE_STEPS)


def load_goals(benchmark: str, task: str, seed: int) -> tuple[list[Goal], list[Goal]]:
    """For training and for testing. Gymnasium's id Meta-World/ML1-train would serve the test goals."""
    suite = metaworld.ML1(task, seed=seed) if benchmark == "ML1" else metaworld.ML10(seed=seed)
    return (
        [(suite.train_classes[goal.env_name], goal) for goal in suite.train_tasks],
        [(suite.test_classes[goal.env_name], goal) for goal in suite.test_tasks],
    )


def play(policy: pb.Policy, goal: Goal) -> tuple[bool, float]:
    """Whether it succeeds, and its return."""
    with MetaWorld([goal]) as env:
        env.set_task(0)
        observation, _ = env.reset()
        succeeded, total = False, 0.0
        for _ in range(EPISODE_STEPS):
            observation, reward, _, _, info = env.step(policy.act(observation))
            succeeded, total = succeeded or bool(info["success"]), total + float(reward)
    return succeeded, total


def score_goal(folder: Path, goals: list[Goal], number: int) -> Score:
    run = pb.load(folder, functools.partial(make_env, goals))
    success_before, return_before = play(run.policy, goals[number])
    adapted = run.adapt(number, steps=1, seed=number, measure=False)
    success_after, return_after = play(adapted.policy, goals[number])
    measured = zip(MEASURES, (success_before, success_after, return_before, return_after), strict=True)
    return {"goal": number, "task": goals[number][1].env_name, **dict(measured)}


def score_goals(
    run: pb.Run, goals: list[Goal], numbers: list[int], workers: int, comm: Any
) -> dict[int, Score]:
    """Keeps each goal's score in the run's folder as it comes, so that scoring resumes too."""
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    stem = f"scores-{int(run.metrics['steps'][-1])}"
    file = run.folder / (f"{stem}.rank-{rank}.json" if rank > 0 else f"{stem}.json")
    scores = {
        score["goal"]: score
        for old in run.folder.glob(f"{stem}.*json")
        for score in json.loads(old.read_text())
    }
    # On Ctrl-C, the workers end at once and in silence.
    pool = (
        ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL))
        if workers > 0
        else ThreadPoolExecutor(1)
    )
    try:
        own = [number for number in numbers[rank::ranks] if number not in scores]
        jobs = [pool.submit(score_goal, run.folder, goals, number) for number in own]
        for done, job in enumerate(as_completed(jobs), 1):
            scores[job.result()["goal"]] = job.result()
            file.with_suffix(".part").write_text(json.dumps(list(scores.values())))
            file.with_suffix(".part").replace(file)
            if rank == 0:
                print(f"Scored {done} of {len(jobs)} goals", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    for theirs in comm.allgather(scores) if comm else ():
        scores |= theirs
    return scores


def first_of_each_task(goals: list[Goal], numbers: range, count: int) -> list[int]:
    by_task = collections.defaultdict(list)
    for number in numbers:
        by_task[goals[number][1].env_name].append(number)
    return [number for each in by_task.values() for number in each[:count]]


def summarise(scores: list[Score]) -> dict[str, Any]:
    def means(chosen: list[Score]) -> dict[str, float]:
        return {measure: statistics.fmean(score[measure] for score in chosen) for measure in MEASURES}

    gains = [score["return_after"] - score["return_before"] for score in scores]
    tasks = dict.fromkeys(score["task"] for score in scores)
    return means(scores) | {
        "goals": len(scores),
        "return_gain_error": statistics.stdev(gains) / len(gains) ** 0.5 if len(gains) > 1 else None,
        "by_task": {task: means([score for score in scores if score["task"] == task]) for task in tasks},
    }


def print_table(title: str, summary: dict[str, Any]) -> None:
    print(f"\n{title:<28}{'success':>16}{'return':>18}", file=sys.stderr)
    for name, row in (*summary["by_task"].items(), (f"all {summary['goals']} goals", summary)):
        success = f"{row['success_before']:7.0%} ->{row['success_after']:6.0%}"
        print(f"{name:<28}{success}{row['return_before']:8.0f} ->{row['return_after']:7.0f}", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--benchmark", choices=STEPS, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument(
        "--task", choices=metaworld.ML1.ENV_NAMES, default="reach-v3", metavar="NAME", help="ML1's"
    )
    parser.add_argument("--steps", type=int, help=f"for training; by default {STEPS}")
    parser.add_argument(
        "--goals", type=int, help=f"how many to score of each test task; by default {TEST_GOALS}"
    )
    parser.add_argument("--workers", type=int, help="by default one for each core, or with --mpi none")
    parser.add_argument("--mpi", action="store_true", help="share tasks and goals among mpirun's ranks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one of MAML's options, for a new run"
    )
    parser.add_argument(
        "--json", action="store_true", help="print the scores as one object on standard output"
    )
    arguments = parser.parse_args()
    if arguments.goals is not None and arguments.goals < 1:
        parser.error("--goals must be at least 1")
    if arguments.workers is None:
        arguments.workers = 0 if arguments.mpi else min(os.cpu_count() or 1, OPTIONS["episodes"])
    return arguments


def train_or_resume(arguments: argparse.Namespace, goals: list[Goal], held_out: float, comm: Any) -> pb.Run:
    env = functools.partial(make_env, goals)
    # A goal's number means the same only in the same benchmark.
    identity = json.dumps({name: getattr(arguments, name) for name in ("benchmark", "task", "seed")})
    note = arguments.out / "benchmark.json"
    if (arguments.out / "config.toml").exists():
        if not note.exists() or note.read_text() != identity:
            raise pb.InputError(f"{arguments.out} holds a run of another benchmark, task or seed")
        return pb.resume(arguments.out, env, steps=arguments.steps, workers=arguments.workers, comm=comm)
    if not comm or comm.rank == 0:
        arguments.out.mkdir(parents=True, exist_ok=True)
        note.write_text(identity)
    options = OPTIONS | dict(setting.partition("=")[::2] for setting in arguments.set)
    options |= {"steps": STEPS[arguments.benchmark] if arguments.steps is None else arguments.steps}
    return pb.train(
        "maml",
        env,
        seed=arguments.seed,
        out=arguments.out,
        workers=arguments.workers,
        comm=comm,
        held_out=held_out,
        **options,
    )


def main(arguments: argparse.Namespace, comm: Any = None) -> None:
    """`comm` is an mpi4py communicator, all of whose ranks make this call."""
    training, testing = load_goals(arguments.benchmark, arguments.task, arguments.seed)
    goals = training + testing
    run = train_or_resume(arguments, goals, held_out=len(testing) / len(goals), comm=comm)

    count = arguments.goals or TEST_GOALS[arguments.benchmark]
    chosen = {"test": first_of_each_task(goals, range(len(training), len(goals)), count)}
    if arguments.benchmark == "ML10":
        chosen["train"] = first_of_each_task(goals, range(len(training)), max(count // 2, 1))
    scores = score_goals(
        run, goals, [number for each in chosen.values() for number in each], arguments.workers, comm
    )
    if comm and comm.rank > 0:
        return
    summaries = {part: summarise([scores[number] for number in numbers]) for part, numbers in chosen.items()}
    for part, summary in summaries.items():
        print_table(f"{part} tasks", summary)
    if arguments.json:
        print(json.dumps(summaries.pop("test") | summaries | {"steps": int(run.metrics["steps"][-1])}))


def main_on_ranks(arguments: argparse.Namespace) -> None:
    from mpi4py import MPI, run

    try:
        main(arguments, MPI.COMM_WORLD)
    except BaseException as error:
        # Outside training, the other ranks would wait for this one for ever.
        run.set_abort_status(2 if isinstance(error, pb.InputError) else error)
        raise


if __name__ == "__main__":
    try:
        given = parse_arguments()
        main_on_ranks(given) if given.mpi else main(given)
    except pb.InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
