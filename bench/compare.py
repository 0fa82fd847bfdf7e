"""Times the fixed workloads in pullback and in each installed peer, in alternating runs on the same cores.

For training, pullback's time is its whole process. A peer's leaves out starting Python and compiling.
Stable-Baselines3's is an estimate, from a fifteenth of the updates. For td3-cheetah, every time is that of
1,500 steps after the warm-up, and pullback's Python package is the one that was built beside the program.
It prints the table of docs/performance.md, and needs: pip install -r bench/peers/requirements.txt
"""

import argparse
import importlib.util
import json
import os
import statistics
import sys
import tempfile
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from program import BENCH, add_program_flag, run
from timings import Timings, print_table

TRAINING = ("ppo", "ddpg-small", "td3", "ppo-tanh", "ddpg-large", "ppo-large")
ROWS = ("MetaGradient/point/1", "MetaGradient/cheetah/3", "EagerOp/forward_backward")  # On one core only
# These scripts time pullback's Python package too.
SCRIPTS = {
    "td3-cheetah": ("gym_rl.py", 1500, {"JAX": "jax", "Stable-Baselines3": "sb3"}),
    "sac-cheetah": ("gym_rl.py --algo=sac", 1500, {"JAX": "jax", "Stable-Baselines3": "sb3"}),
    "ppo-memory": ("recurrent_ppo.py", 10_240, {"Stable-Baselines3": "sb3"}),
    "ppo-atari": ("atari_update.py", None, {"JAX": "jax", "PyTorch": "torch"}),
}
WORKLOADS = (*TRAINING, *SCRIPTS, *ROWS)
MODULES = {"JAX": "jax", "RLtools": "rltools", "PyTorch": "torch", "Stable-Baselines3": "stable_baselines3"}
STEPS = {"ddpg-large": 600}
# Stable-Baselines3 would take half an hour, so it does this share of the updates and its time is scaled.
SB3_SHARE = 1 / 15
# Each turn is the median of these, so that a peer's first and cold run does not count against it.
REPEATS = 3

# Each takes a seed, and gives seconds.
Contenders = dict[str, Callable[[int], float]]


def peer(script: str, *flags: str, repeats: int = REPEATS, scale: float = 1) -> Callable[[int], float]:
    command = (sys.executable, BENCH / "peers" / script, *flags, f"--repeats={repeats}")
    # RLtools prints lines of its own before the result.
    return lambda _seed: scale * float(json.loads(run(*command).output.splitlines()[-1])["wall_s"])


def peer_flags(workload: dict[str, Any], steps: int) -> list[str]:
    hidden = workload.get("hidden", [])
    if workload.get("environment") != "Pendulum-v1" or len(hidden) != 2 or hidden[0] != hidden[1]:
        raise SystemExit("the peers need Pendulum-v1 and two hidden layers of one width")
    flags = [
        f"--{name}={int(workload[name])}"
        for name in ("envs", "rollout", "epochs", "batch")
        if name in workload
    ] + [f"--activation={workload.get('activation', 'tanh' if workload['algorithm'] == 'ppo' else 'relu')}"]
    return [f"--algo={workload['algorithm']}", f"--hidden={hidden[0]}", f"--steps={steps}", *flags]


def train(program: Path, *arguments: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return run(
            program, "train", *arguments, f"--threads={len(os.sched_getaffinity(0))}", "--out", folder
        ).seconds


def training(args: argparse.Namespace, name: str) -> Contenders:
    file = BENCH / f"workloads/{name}.toml" if name in TRAINING else Path(name)
    try:
        workload = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        algorithm, steps = workload["algorithm"], int(args.steps or STEPS.get(name) or workload["steps"])
    except (OSError, ValueError, KeyError) as error:
        raise SystemExit(
            f"{name} is none of {', '.join(WORKLOADS)}, nor a file like theirs: {error!r}"
        ) from None
    ours = partial(train, args.program, algorithm, "Pendulum-v1", "--config", file, f"--steps={steps}")
    warmup, unit = workload.get("warmup", 0), workload.get("envs", 1) * workload.get("rollout", 1)
    part = unit * max(round(SB3_SHARE * (steps - warmup) / unit), 1)
    contenders = {
        "pullback": lambda seed: statistics.median(ours(f"--seed={seed}") for _ in range(REPEATS)),
        "JAX": peer("jax_rl.py", *peer_flags(workload, steps)),
        "Stable-Baselines3": peer(
            "sb3_rl.py", *peer_flags(workload, part), repeats=1, scale=(steps - warmup) / part
        ),
    }
    if algorithm != "ddpg" and workload.get("activation") == "relu":
        contenders["RLtools"] = peer("rltools_rl.py", *peer_flags(workload, steps))
    return contenders


def from_script(args: argparse.Namespace, name: str) -> Contenders:
    os.environ["PYTHONPATH"] = str(args.program.parents[1] / "python")
    script, steps, peers = SCRIPTS[name]
    flags = [f"--steps={args.steps or steps}"] if steps else []
    libraries = {"pullback": "pullback"} | peers
    return {who: peer(*script.split(), f"--lib={lib}", *flags, repeats=1) for who, lib in libraries.items()}


def benchmark_row(args: argparse.Namespace, name: str) -> Contenders:
    def ours(_seed: int) -> float:
        timings = Timings.measure(args, f"--benchmark_filter=^{name}$", f"--benchmark_repetitions={REPEATS}")
        return timings.median(name, "real_time") * 1e-9

    if name.startswith("EagerOp/"):
        return {"pullback": ours, "PyTorch": peer("torch_op.py")}
    network, _, inner_steps = name.removeprefix("MetaGradient/").partition("/")
    flags = f"--network={network}", f"--inner-steps={inner_steps}"
    return {"pullback": ours, "JAX": peer("jax_maml.py", *flags), "PyTorch": peer("torch_maml.py", *flags)}


def duration(seconds: float) -> str:
    unit, size = next((each for each in (("s", 1), ("ms", 1e-3)) if seconds >= each[1]), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"


def is_row(name: str) -> bool:
    return name.startswith(("MetaGradient/", "EagerOp/"))


def compare(args: argparse.Namespace, name: str, peers: list[str], cores: list[int]) -> list[str]:
    """A row of the table."""
    os.sched_setaffinity(0, cores)  # Children inherit it.
    contenders = (from_script if name in SCRIPTS else benchmark_row if is_row(name) else training)(args, name)
    times: dict[str, list[float]] = {who: [] for who in ("pullback", *peers) if who in contenders}
    for seed in range(args.rounds):
        for who, seconds in times.items():
            seconds.append(contenders[who](seed))
        print(
            name, *(f"{who} {duration(each[-1])}" for who, each in times.items()), sep="  ", file=sys.stderr
        )
    medians = {who: statistics.median(seconds) for who, seconds in times.items()}
    ours = medians["pullback"]
    cells = [
        f"{duration(medians[who])}, {medians[who] / ours:.2f}x" if who in medians else "" for who in peers
    ]
    return [f"`{name}`", str(len(cores)), duration(ours), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "workloads", nargs="*", default=WORKLOADS, help="names, or files like those in bench/workloads"
    )
    parser.add_argument("--peers", nargs="+", choices=MODULES, default=MODULES)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="in place of each workload's own")
    parser.add_argument("--cores", nargs="+", type=int, help="how many to use, in turn; by default 1 and 2")
    parser.add_argument("--core", type=int, default=max(os.sched_getaffinity(0)), help="the first of them")
    add_program_flag(parser)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    peers = [who for who in args.peers if importlib.util.find_spec(MODULES[who])]
    for who in set(args.peers) - set(peers):
        print(f"{who} is not installed, and is left out", file=sys.stderr)

    allowed = sorted(os.sched_getaffinity(0), key=lambda core: (core != args.core, core))
    counts = args.cores or [1, 2][: len(allowed)]
    if not all(1 <= count <= len(allowed) for count in counts) or args.core not in allowed:
        parser.error(f"the cores that it may use are {sorted(allowed)}")
    rows = [
        compare(args, name, peers, allowed[:count])
        for name in args.workloads
        for count in ([1] if is_row(name) else counts)
    ]
    print_table(["Workload", "Cores", "pullback", *peers], rows)


if __name__ == "__main__":
    main()
