"""An agent written in Python gets the driver's checkpoints, report and export."""

import collections
import dataclasses
import random
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from worlds import Noise, Walk, command, outcome

import pullback as pb

QUIET = {"progress": False, "guards": False, "envs": 2, "log_every": 10}


@dataclasses.dataclass
class Memory:
    step: pb.Transitions
    age: int = 0


class Imitator:
    """Fits its best actions so far, and keeps its state in all the ways that people do."""

    def __init__(self, spec, seed, lr=0.1, name="plain", widths=(4,)):
        self.spec, self.generator, self.rng, self.dice = (
            spec,
            pb.Generator(seed),
            np.random.default_rng(seed),
            random.Random(seed),
        )
        self.network = pb.Mlp(
            "net", spec.observation_size, list(widths), sum(spec.choices) or spec.action_size
        )
        self.weights = pb.parameters(self.network.init(self.generator))
        self.adam = pb.Adam(self.weights, lr)
        self.replay, self.steps, self.totals = collections.deque(maxlen=5), 0, [np.zeros(1)] * 2
        self.learn = pb.compile(self.descend)

    def policy(self, weights, observations):
        return self.network(weights, observations)

    def act(self, observations):
        noise = (
            self.generator.normal((self.spec.envs, 1)) + self.rng.normal() + self.totals[0] - self.totals[1]
        )
        return self.policy(self.weights, pb.tensor(observations)) + noise

    def observe(self, step):
        self.steps += 1
        self.totals[self.steps % 2] = self.totals[self.steps % 2] + step.rewards[0] / 100
        self.replay.append(Memory(step))

    def ready(self):
        return self.steps % 3 == 0

    def descend(self, observations, actions):
        loss = pb.mean_squared_error(self.policy(self.weights, observations), actions)
        self.adam.step(pb.grad(loss, self.weights))
        return loss

    def update(self):
        step = self.dice.choice(self.replay).step
        return {"loss": self.learn(step.observations, step.actions)}


def test_it_resumes_exactly_with_its_options():
    options = {"lr": 0.05, "name": 'a "b"', "widths": [3, 2]}
    whole = pb.train(Imitator, Walk, steps=120, out="whole", **options, **QUIET)
    pb.train(Imitator, Walk, steps=60, out="halves", **options, **QUIET)
    with pytest.raises(pb.InputError, match="agent="):
        pb.resume("halves", Walk, steps=120, progress=False)
    pb.resume("halves", Walk, agent=Imitator, steps=120, progress=False)
    assert outcome("whole") == outcome("halves")
    assert whole.config.items() >= (options | {"algorithm": "python.Imitator"}).items()
    assert np.isfinite(whole.metrics["loss"]).all()


def test_its_run_acts_scores_and_exports_without_it():
    agents = []

    def make(spec, seed):
        agents.append(Imitator(spec, seed))
        return agents[0]

    pb.train(make, "Pendulum-v1", steps=60, out="run", **QUIET)
    rows = np.float32([[1, 0, 0.5], [0, -1, 3]])
    expected = agents[0].policy(agents[0].weights, pb.tensor(rows)).numpy().clip(-2, 2)
    np.testing.assert_allclose(pb.load("run").act(rows), expected, atol=1e-6)
    assert Path("run/report.html").exists()
    for arguments in (
        ["eval", "run", "--episodes", "1"],
        ["export", "run", "--format", "onnx", "--out", "a.onnx"],
    ):
        assert command(*arguments).returncode == 0


def test_choices_are_numbered_from_zero_and_masks_reach_it():
    class Chooser(Imitator):
        def act(self, observations, mask):
            return mask.argmax(1)

        def update(self):
            pass

    def make():
        return Noise(spaces.Box(0, 1, (2,)), spaces.Discrete(3, start=5), is_masked=True)

    assert pb.train(Chooser, make, steps=30, **QUIET).act([0, 0], mask=[0, 0, 1]) == 7
    with pytest.raises(pb.InputError, match=r"act\(observations, mask\)"):
        pb.train(Imitator, make, steps=30, **QUIET)


def test_what_cannot_be_saved_is_named_before_the_first_step():
    class Logging(Imitator):
        def __init__(self, spec, seed):
            super().__init__(spec, seed)
            self.log = iter(())

    with pytest.raises(pb.InputError, match=r"agent\.log is a tuple_iterator"):
        pb.train(Logging, Walk, steps=30, **QUIET)
    Logging.unsaved = ("log",)
    assert pb.train(Logging, Walk, steps=30, **QUIET).metrics["steps"][-1] == 30


def test_an_option_that_it_lacks_is_refused():
    with pytest.raises(pb.InputError, match="'rate'"):
        pb.train(Imitator, Walk, rate=1, **QUIET)
