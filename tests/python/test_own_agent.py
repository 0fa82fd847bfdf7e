"""An agent written in Python gets the driver's checkpoints, report and export."""

import collections
import dataclasses
import enum
import json
import random
import types
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers.utils import RunningMeanStd
from worlds import Noise, Walk, command, outcome

import pullback as pb
from pullback._names import Named
from pullback._object_state import ObjectState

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


class Phase(enum.Enum):
    EARLY, LATE = 1, 2


class Hoarder:
    def __init__(self):
        self.a, self.b = pb.Variable(1.0), pb.Variable(2.0)
        first = self.a
        self.read_first, self.choose, self.phase = lambda: first.item(), self.early, Phase.EARLY
        self.table, self.gone = collections.defaultdict(lambda: np.zeros(2)), 1
        self.statistics, self.space = RunningMeanStd(), spaces.Discrete(100)

    def early(self):
        return "early"

    def late(self):
        return "late"

    def live(self):
        self.a.assign(3.0)
        self.a, self.b, self.choose, self.phase = self.b, self.a, self.late, Phase.LATE
        self.table[b"ab"][0], self.table[1, 2][1] = 4, 5
        self.counts, self.notes = collections.Counter("aab"), [types.SimpleNamespace(x=frozenset({1}))]
        self.statistics.update(np.ones(9))
        self.space.seed(1)
        del self.gone

    def seen(self):
        table = {key: each.tolist() for key, each in self.table.items()}
        names = self.choose(), self.phase, self.phase.value, self.counts["z"], self.counts, self.notes
        numbers = (
            self.a.item(),
            self.read_first(),
            self.statistics.mean,
            self.space.sample(),
            self.table[0][0],
        )
        return table, names, numbers, hasattr(self, "gone")


def test_all_kinds_of_state_come_back_and_the_rest_is_refused():
    old, new = Hoarder(), Hoarder()
    state = ObjectState(old, __name__)
    old.live()
    ObjectState(new, __name__).restore(state.save())
    assert new.seen() == old.seen()
    for later in (lambda: 1, pb.Variable(0.0), Named("a:b")):
        old.later = later
        with pytest.raises(pb.InputError, match=r"agent\.later is a \w+ that was made after __init__"):
            state.save()


def test_a_checkpoint_cannot_plant_something_to_call():
    agent = Hoarder()
    state = ObjectState(agent, __name__)
    saved = state.save()
    tree = json.loads(saved["tree"].numpy().tobytes())
    tree[1][2]["choose"] = ["object", ["pullback._names", "Named"], {"name": "a:b"}]
    with pytest.raises(pb.InputError, match="cannot make a Named"):
        state.restore(saved | {"tree": pb.tensor(np.frombuffer(json.dumps(tree).encode(), np.uint8))})
