"""The work of bench/workloads in RLtools, on its own Pendulum in C++. Compiling it is not timed.

Its package builds with -O3 -march=native -ffast-math against the system's BLAS, which must be OpenBLAS.
"""

import contextlib
import ctypes
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from common import report, summary, timed, workload_parser

os.environ["RL_TOOLS_DISABLE_MKL"] = "1"  # It is slower.

import rltools

ENVIRONMENT = """
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
template <class T, class TI>
using ENVIRONMENT_FACTORY =
    rl_tools::rl::environments::Pendulum<rl_tools::rl::environments::pendulum::Specification<T, TI>>;
"""


def choose_blas_kernels() -> None:
    """Left to itself, OpenBLAS gives a processor that is newer than it the slowest kernels of all."""
    features = set(Path("/proc/cpuinfo").read_text().split())
    if {"avx512f", "avx512dq", "avx512bw", "avx512vl"} <= features:
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    elif "avx2" in features:
        os.environ.setdefault("OPENBLAS_CORETYPE", "Zen" if "AuthenticAMD" in features else "Haswell")


def train(module: Any, seed: int) -> None:
    state = module.State(seed)
    while not state.step():
        pass


def main() -> None:
    args = workload_parser(__doc__).parse_args()
    if args.algo == "ddpg" or args.activation != "relu":
        raise SystemExit("this runs RLtools' PPO and TD3, with ReLU")
    choose_blas_kernels()
    folder = Path(rltools.CACHE_PATH, "pendulum")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "environment.h").write_text(ENVIRONMENT)
    shared = {"ACTOR_HIDDEN_DIM": args.hidden, "CRITIC_HIDDEN_DIM": args.hidden, "EPISODE_STEP_LIMIT": 200}
    build = partial(
        getattr(rltools, args.algo.upper()),
        {"path": folder},
        enable_evaluation=False,
        force_blas=True,
        **shared,
    )
    with contextlib.redirect_stdout(sys.stderr):
        if args.algo == "td3":
            batches = {"ACTOR_BATCH_SIZE": args.batch, "CRITIC_BATCH_SIZE": args.batch}
            module = build(STEP_LIMIT=args.steps, N_WARMUP_STEPS=100, **batches)
        else:
            module = build(
                TOTAL_STEP_LIMIT=args.steps,
                N_ENVIRONMENTS=args.envs,
                ON_POLICY_RUNNER_STEPS_PER_ENV=args.rollout,
                N_EPOCHS=args.epochs,
                BATCH_SIZE=args.batch,
                GAMMA=0.9,
                INITIAL_ACTION_STD=2.0,
                ACTION_ENTROPY_COEFFICIENT=0.0,
            )
    if not hasattr(ctypes.CDLL(module.__file__), "openblas_get_config"):
        raise SystemExit("RLtools was linked to a slower BLAS than OpenBLAS; install libopenblas-dev")
    report(**summary([timed(partial(train, module, seed)) for seed in range(args.repeats)]))


if __name__ == "__main__":
    main()
