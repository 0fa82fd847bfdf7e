"""MAML on Meta-World's ML1 and ML10 (Yu et al., 2019). Run the same command again to resume.

    pip install ".[metaworld]"
    python examples/maml_metaworld.py --benchmark ML1 --out out/ml1
    mpirun -n 5 python examples/maml_metaworld.py --benchmark ML1 --out out/ml1 --mpi    # needs mpi4py

Every goal is scored by itself: one whole episode before adapting to it and one after, both with the policy's
mean action. More would be the same, because the simulator is deterministic. An episode succeeds if any step
does. Adapting takes two gradient steps, each on five episodes of 200 steps.

The agent has its own observations and rewards, and holds each action for five of Meta-World's steps; see
metaworld_env.py. --steps and the results count Meta-World's steps, and the progress line counts actions.
"""

import os

# Otherwise each process starts threads for SciPy's 3 x 3 matrices, and they take the other workers' cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import functools
import itertools
import json
import math
import signal
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import gymnasium
import metaworld
from metaworld_env import REPEAT, Goal, MetaWorld

import pullback as pb

# Tasks are solved early or not at all, so those that are learned from stop well before the 500th step.
EPISODE_STEPS = 200
STEPS = {"ML1": 1_600_000, "ML10": 20_000_000}
TEST_GOALS = {"ML1": 50, "ML10": 40}
OPTIONS: dict[str, Any] = {
    "hidden": [256, 256],
    "tasks": 10,
    # The benchmark allows ten episodes to adapt on. A second step on half of them corrects the first.
    "inner_steps": 2,
    "episodes": 5,
    "initial_std": 0.7,
    "min_std": 0.3,
    "gamma": 0.9,
    "lambda": 0.85,
    "inner_lr": 0.07,
    "inner_max_norm": 1,
    "epochs": 6,
    "lr": (5e-4, 0),
    "log_every": 1,
}
MEASURES = ("success_before", "success_after", "return_before", "return_after")

Score = dict[str, Any]


def make_env(goals: list[Goal]) -> gymnasium.Env[Any, Any]:
    return gymnasium.wrappers.TimeLimit(MetaWorld(goals), EPISODE_STEPS // REPEAT)


def load_goals(benchmark: str, task: str, seed: int) -> tuple[list[Goal], dict[str, list[Goal]]]:
    """Those for training, and the unseen ones. Gymnasium's id Meta-World/ML1-train would serve test goals."""
    suite = metaworld.ML1(task, seed=seed) if benchmark == "ML1" else metaworld.ML10(seed=seed)
    kinds, unseen = suite.train_classes | suite.test_classes, {"test": suite.test_tasks}
    if benchmark == "ML10":
        unseen["train"] = metaworld.ML10(seed=seed + 1).train_tasks

    def as_goals(tasks: list[Any]) -> list[Goal]:
        return [(kinds[each.env_name], each) for each in tasks]

    return as_goals(suite.train_tasks), {part: as_goals(tasks) for part, tasks in unseen.items()}


def first_of_each_task(goals: list[Goal], count: int) -> list[Goal]:
    by_task = itertools.groupby(goals, lambda goal: goal[1].env_name)
    return [goal for _, each in by_task for goal in itertools.islice(each, count)]


def steps_of(run: pb.Run) -> int:
    return int(run.metrics["steps"][-1]) * REPEAT


def steps_to_adapt(run: pb.Run) -> int:
    return max(int(run.config["inner_steps"]), 1)


def score_goal(folder: Path, goals: list[Goal], number: int) -> Score:
    run = pb.load(folder, functools.partial(make_env, goals))
    env: Any = make_env(goals).unwrapped
    env.set_task(number)
    success_before, return_before = env.play(run.act)
    adapted = run.adapt(number, steps=steps_to_adapt(run), seed=number, measure=False)
    success_after, return_after = env.play(adapted.policy.act)
    measured = zip(MEASURES, (success_before, success_after, return_before, return_after), strict=True)
    return {"goal": number, "task": goals[number][1].env_name, **dict(measured)}


def score_goals(
    run: pb.Run, goals: list[Goal], numbers: list[int], workers: int, comm: Any
) -> dict[int, Score]:
    """Keeps each goal's score in the run's folder as it comes, so that scoring resumes too."""
    rank, ranks = (comm.rank, comm.size) if comm else (0, 1)
    stem = f"scores-{steps_of(run)}"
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
    parser.add_argument("--goals", type=int, help=f"how many to score of each task; by default {TEST_GOALS}")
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
        arguments.workers = 0 if arguments.mpi else min(pb.usable_cores(), OPTIONS["tasks"])
    return arguments


def train_or_resume(arguments: argparse.Namespace, goals: list[Goal], held_out: float, comm: Any) -> pb.Run:
    env = functools.partial(make_env, goals)
    # A goal's number means the same only in the same benchmark.
    identity = json.dumps({name: getattr(arguments, name) for name in ("benchmark", "task", "seed")})
    note = arguments.out / "benchmark.json"
    if (arguments.out / "config.toml").exists():
        if not note.exists() or note.read_text() != identity:
            raise pb.InputError(f"{arguments.out} holds a run of another benchmark, task or seed")
        steps = None if arguments.steps is None else math.ceil(arguments.steps / REPEAT)
        return pb.resume(arguments.out, env, steps=steps, workers=arguments.workers, comm=comm)
    if not comm or comm.rank == 0:
        arguments.out.mkdir(parents=True, exist_ok=True)
        note.write_text(identity)
    options = OPTIONS | dict(setting.partition("=")[::2] for setting in arguments.set)
    steps = STEPS[arguments.benchmark] if arguments.steps is None else arguments.steps
    options |= {"steps": math.ceil(steps / REPEAT)}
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
    training, unseen = load_goals(arguments.benchmark, arguments.task, arguments.seed)
    goals = list(itertools.chain(training, *unseen.values()))
    run = train_or_resume(arguments, goals, held_out=1 - len(training) / len(goals), comm=comm)

    count = arguments.goals or TEST_GOALS[arguments.benchmark]
    chosen = {part: list(map(goals.index, first_of_each_task(each, count))) for part, each in unseen.items()}
    scores = score_goals(
        run, goals, [number for each in chosen.values() for number in each], arguments.workers, comm
    )
    if comm and comm.rank > 0:
        return
    summaries = {part: summarise([scores[number] for number in numbers]) for part, numbers in chosen.items()}
    episodes = steps_to_adapt(run) * (run.config["test_episodes"] or run.config["episodes"])
    print(f"\nEach goal had {episodes} episodes to adapt on. The benchmark allows 10.", file=sys.stderr)
    for part, summary in summaries.items():
        print_table(f"{part} tasks", summary)
    if arguments.json:
        familiar = summaries.get("train", summaries["test"])  # ML1 tests on its one training task.
        headline = {f"train_{measure}": familiar[measure] for measure in MEASURES[:2]}
        cost = {"steps": steps_of(run), "adaptation_episodes": episodes}
        print(json.dumps(summaries.pop("test") | summaries | headline | cost))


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
