"""EagerOp/forward_backward of pullback_bench in PyTorch: the tanh of 64 values, and its gradient."""

import argparse

from common import report, summary, timed

# isort: split
import torch

CALLS = 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(1)
    x, cotangent = torch.randn(64, requires_grad=True), torch.randn(64)

    def calls() -> None:
        for _ in range(CALLS):
            torch.autograd.grad(torch.tanh(x), x, cotangent)

    times = summary([timed(calls) for _ in range(args.repeats + 1)][1:])
    report(**{name: seconds / CALLS for name, seconds in times.items()})


if __name__ == "__main__":
    main()
