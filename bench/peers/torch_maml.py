"""The meta-gradient of jax_maml.py in eager PyTorch."""

import argparse
import itertools

from common import report, summary, timed

# isort: split
import torch

NETWORKS = {"point": ((2, 100, 100, 2), torch.relu), "cheetah": ((20, 64, 64, 6), torch.tanh)}
INNER_LR, TASKS, SAMPLES = 0.1, 20, 2000

Tensors = list[torch.Tensor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, default="point")
    parser.add_argument("--inner-steps", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    sizes, activation = NETWORKS[args.network]
    torch.set_num_threads(1)
    torch.manual_seed(0)
    layers = itertools.pairwise(sizes)
    initial = [(2 * torch.rand(shape) - 1) / i**0.5 for i, o in layers for shape in ((i, o), (o,))]
    initial = [w.requires_grad_() for w in (*initial, torch.zeros(sizes[-1]))]
    data = [torch.randn(TASKS, SAMPLES, *tail) for tail in 2 * (sizes[:1], sizes[-1:], ())]

    def loss(
        w: Tensors, observations: torch.Tensor, actions: torch.Tensor, advantages: torch.Tensor
    ) -> torch.Tensor:
        hidden = activation(torch.addmm(w[3], activation(torch.addmm(w[1], observations, w[0])), w[2]))
        distances = (actions - torch.addmm(w[5], hidden, w[4])) * torch.exp(-w[6])
        return -((-0.5 * distances**2 - w[6]).sum(-1) * advantages).mean()

    def meta_gradient() -> None:
        for task in zip(*data, strict=True):
            weights = initial
            for _ in range(args.inner_steps):
                gradients = torch.autograd.grad(loss(weights, *task[:3]), weights, create_graph=True)
                weights = [w - INNER_LR * g for w, g in zip(weights, gradients, strict=True)]
            (loss(weights, *task[3:]) / TASKS).backward()

    report(**summary([timed(meta_gradient) for _ in range(args.repeats + 1)][1:]))


if __name__ == "__main__":
    main()
