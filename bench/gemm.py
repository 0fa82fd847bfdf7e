"""Times our GEMM beside Eigen's, OpenBLAS's and PyTorch's on one core, in shuffled rounds: median GFLOP/s."""

import argparse
import importlib.util
import os
import statistics
from pathlib import Path

from program import add_program_flag
from timings import Timings, print_table

PRODUCTS = (
    "4x64x64/NN",
    "256x64x3/NN",
    "256x64x64/NN",
    "64x64x256/TN",
    "256x256x256/NN",
    *(
        f"{shape}/{form}"
        for shape in ("256x512x376", "2048x256x256", "2048x512x512", "1024x1024x1024")
        for form in ("NN", "NT", "TN")
    ),
)
SHAPES = [f"--gemm={shape}" for shape in dict.fromkeys(product.split("/")[0] for product in PRODUCTS)]
CONTENDERS = ("pullback", "Eigen", "OpenBLAS", "PyTorch")
PEAK = "Peak/multiply_add"


def report(timings: Timings) -> None:
    peak = max(timings.values(PEAK, "GFLOP/s"))
    present = [name for name in CONTENDERS if f"Gemm/{PRODUCTS[0]}/{name}" in timings.repeats]
    rates = {
        product.replace("/", " "): [timings.median(f"Gemm/{product}/{name}", "GFLOP/s") for name in present]
        for product in PRODUCTS
    }
    rates["Geometric mean"] = [statistics.geometric_mean(each) for each in zip(*rates.values(), strict=True)]
    print(f"With {timings.kernel_sets[0]} kernels the peak is {peak:.1f} GFLOP/s.")
    print(f"OpenBLAS: {timings.context['OpenBLAS']}.\n")
    print_table(
        ["m x n x k", *present, "Our share of peak"],
        [[name, *(f"{rate:.1f}" for rate in row), f"{row[0] / peak:.0%}"] for name, row in rates.items()],
    )
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench gemm", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--kernels", nargs="+", metavar="SET", help="by default, each that is better than baseline"
    )
    add_program_flag(parser)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Children inherit it.
    if (torch := importlib.util.find_spec("torch")) and torch.origin:
        os.environ.setdefault(
            "PULLBACK_BENCH_LIBTORCH", str(Path(torch.origin).parent / "lib/libtorch_cpu.so")
        )

    supported = Timings.measure(args, f"--benchmark_filter=^{PEAK}$").kernel_sets
    # A BLAS chooses its kernels once, so each set needs a process of its own.
    for kernels in args.kernels or [name for name in supported if name != "baseline"] or supported:
        os.environ["PULLBACK_CPU_KERNELS"] = kernels
        rows = f"^({PEAK}|Gemm/({'|'.join(PRODUCTS)})/({'|'.join(CONTENDERS)}))$"
        rounds = f"--benchmark_repetitions={args.rounds}", "--benchmark_enable_random_interleaving"
        report(Timings.measure(args, *SHAPES, f"--benchmark_filter={rows}", *rounds))


if __name__ == "__main__":
    main()
