import functools
import subprocess

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.spatial.transform import Rotation
from worlds import BRIEF, outcome

import pullback as pb
from pullback.envs import InTensors


class Pendulum(pb.TensorEnv):
    observation_space, action_space, max_steps = spaces.Box(-8, 8, (3,)), spaces.Box(-2, 2, (1,)), 200

    def reset(self, generator, count):
        return (2 * generator.uniform((count, 2)) - 1) * [np.pi, 1]

    def observe(self, state):
        return pb.stack([pb.cos(state[:, 0]), pb.sin(state[:, 0]), state[:, 1]], 1)

    def step(self, state, action, generator):
        angle, speed, torque = state[:, 0], state[:, 1], action[:, 0]
        cost = ((angle + np.pi) % (2 * np.pi) - np.pi) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        speed = pb.clip(speed + 0.05 * (15 * pb.sin(angle) + 3 * torque), -8, 8)
        return pb.stack([angle + 0.05 * speed, speed], 1), -cost, False


class Line(pb.TensorEnv):
    """A point that is to reach its goal, which is its task."""

    observation_space, action_space, max_steps = spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,)), 12
    task_space = spaces.Box(-1, 1, (1,))
    growth = 1.0

    def reset(self, generator, count):
        return pb.stack([generator.normal(count), pb.zeros(count)], 1)

    def set_task(self, state, task):
        return pb.concatenate([state[:, :1], task], 1)

    def observe(self, state):
        return state[:, :1]

    def reward(self, gap):
        return -(gap**2)

    def step(self, state, action, generator):
        position = self.growth * state[:, 0] + 0.1 * action[:, 0] + 0.01 * generator.normal(len(state))
        return pb.stack([position, state[:, 1]], 1), self.reward(position - state[:, 1]), False


def shac(env, out="run", **options):
    return pb.train(
        "shac", env, out=out, progress=False, **{"steps": 400, "envs": 4, "hidden": [8]} | options
    )


def changed(**members):
    return type("Changed", (Line,), members)()


def test_shac_learns_what_plays_in_gymnasium_and_python_runs_only_while_tracing():
    calls = []

    class Counted(Pendulum):
        def step(self, *arguments):
            calls.append(1)
            return super().step(*arguments)

    run, env, total = (
        pb.train("shac", Counted(), steps=500_000, progress=False),
        gymnasium.make("Pendulum-v1"),
        0,
    )
    assert len(calls) < 10
    for seed in range(30):
        observation, _ = env.reset(seed=seed)
        for _ in range(200):
            observation, reward, *_ = env.step(run.act(observation))
            total += reward
    assert total / 30 > -200


def test_backpropagation_through_whole_episodes_finds_the_optimal_gain():
    class Regulator(pb.TensorEnv):
        observation_space, action_space, max_steps = spaces.Box(-1, 1, (1,)), spaces.Box(-5, 5, (1,)), 12

        def reset(self, generator, count):
            return 2 * generator.uniform((count, 1)) - 1

        def observe(self, state):
            return state

        def step(self, state, action, generator):
            return state + action, -(state**2 + action**2)[:, 0], False

    options = {"hidden": [], "horizon": 0, "gamma": 1, "entropy_weight": 0, "initial_std": 0.01}
    run = shac(Regulator(), steps=200_000, envs=16, normalize_observations=False, **options)
    # Riccati's equation gives the golden ratio's inverse.
    assert (run.act([-0.5]) - run.act([0.5]))[0] == pytest.approx((5**0.5 - 1) / 2, abs=0.01)


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("ppo", BRIEF),
        ("sac", {"warmup": 50, "hidden": [8], "batch": 8, "log_every": 1}),
        ("shac", {"envs": 2, "horizon": 5, "hidden": [8], "log_every": 1}),
        ("shac", {"envs": 2, "horizon": 0, "hidden": [8], "log_every": 1}),
        ("maml", {"tasks": 2, "episodes": 2, "hidden": [8], "log_every": 1}),
        ("spdl", BRIEF | {"teacher_update_offset": 0, "teacher_update_frequency": 64}),
    ],
)
def test_every_algorithm_resumes_exactly(algorithm, options):
    options = options | {"steps": 400, "progress": False}
    pb.train(algorithm, Line, out="unbroken", threads=1, **options)
    stopped = pb.train(algorithm, Line(), out="broken", callbacks=lambda now: now.steps < 100, **options)
    assert stopped.metrics["steps"][-1] < 400
    assert np.isfinite(pb.resume("broken", Line(), progress=False).evaluate(2)["mean_return"])
    assert outcome("broken") == outcome("unbroken")


def test_choices_and_parts_have_gymnasiums_shapes():
    class Match(pb.TensorEnv):
        observation_space = spaces.Dict(cue=spaces.Discrete(3, start=4), noise=spaces.Box(-9, 9, (2, 2)))
        action_space = spaces.Discrete(3, start=1)

        def reset(self, generator, count):
            cue = generator.integers((count, 1), 3).astype(np.float32)
            return pb.concatenate([cue, generator.normal((count, 4))], 1)

        def observe(self, state):
            return {"noise": state[:, 1:].reshape(-1, 2, 2), "cue": state[:, 0] + 4}

        def step(self, state, action, generator):
            return state, action == state[:, 0] + 1, True

    run = pb.train("ppo", Match(), steps=8000, rollout=32, progress=False)
    assert [run.act({"cue": cue, "noise": np.zeros((2, 2))}) for cue in (4, 5, 6)] == [1, 2, 3]
    with pytest.raises(pb.InputError, match="continuous actions"):
        shac(Match())


def counting_reward(self, gap):
    self.growth = self.growth + 1
    return gap


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"reward": lambda _, gap: gap[:, None]}, r"step: the reward must be float32\[4\].*float32\[4, 1\]"),
        ({"reward": lambda _, gap: gap if gap.sum() > 0 else -gap}, "step: .*no value to read.*less"),
        ({"reward": lambda _, gap: gap - pb.sum(gap**2)}, "step: one row's reward depends on the other rows"),
        ({"reward": lambda _, gap: gap + np.random.normal()}, "step: it draws from NumPy's"),
        (
            {"reward": lambda _, gap: gap + np.random.default_rng().normal()},
            "step: .*something else each time",
        ),
        (
            {"reward": lambda _, gap: pb.where(gap > 0, pb.sqrt(gap), 0)},
            r"through the environment's.*sqrt\(-",
        ),
        ({"action_masks": None}, "cannot have action_masks"),
        (
            {"observation_space": spaces.Discrete(3), "observe": lambda _, x: x[:, 1] + 7},
            "none of its space's",
        ),
        ({"reward": counting_reward}, "step: it changes an attribute"),
        ({"reward": lambda _, gap: pb.sqrt(gap - 9)}, r"reward from the environment's step.*sqrt\(-"),
        ({"observe": lambda _, state: state}, r"observe: the observation has shape \(4, 2\)"),
        ({"observe": lambda _, state: np.sin(state)}, "observe: .*ufunc"),
        ({"observe": lambda _, state: pb.log(state[:, 1:])}, r"environment's observe.*log\(0\)"),
        ({"reset": lambda _, generator, count: generator.normal(count)}, r"reset: the state must be"),
        ({"step": lambda _, state, *rest: (state, 0)}, r"step: it must return \(state, reward, terminated\)"),
        ({"step": lambda _, state, *rest: (state, 0, state[:, 0])}, r"step: terminated must be bool\[4\]"),
    ],
)
def test_an_error_names_the_member_and_the_op(members, message):
    with pytest.raises(pb.Error, match=message):
        shac(changed(**members))


def test_what_cannot_be_traced_or_differentiated_is_refused():
    env = Line()
    for growth, given in enumerate((env, lambda: env), 2):
        with pytest.raises(pb.InputError, match="keep that in a Variable"):
            shac(given, str(growth), log_every=1, callbacks=lambda _, new=growth: setattr(env, "growth", new))
    with pytest.raises(pb.InputError, match="takes no workers"):
        shac(Line(), "other", workers=1)
    with pytest.raises(pb.InputError, match="must be a TensorEnv"):
        shac("Pendulum-v1", "other")


@pytest.mark.parametrize(
    ("members", "cause", "words"),
    [
        ({"reward": lambda _, gap: -(gap**2) + (abs(gap) < 0.5)}, "discrete", "less"),
        ({"reward": lambda _, gap: -pb.clip(gap**2, None, 1e-3)}, "clipped", "minimum"),
        ({"reward": lambda _, gap: pb.clip(gap, -1e-6, 1e-6)}, "clipped", "clips 100%"),
        ({"reward": lambda _, gap: pb.relu(gap - 50)}, "clipped", "relu"),
        ({"growth": 3.0}, "explodes_in_time", "within 10 steps"),
        ({"growth": 0.2}, "vanishes_in_time", "beyond 6 steps"),
    ],
)
def test_explain_says_where_a_gradient_through_time_is_lost(members, cause, words):
    run = shac(changed(**members), steps=48, hidden=[], actor_lr=0, normalize_observations=False)
    assert any(each.cause == cause and words in each.message for each in run.explain()["actor_loss"].findings)


def test_a_healthy_simulator_has_no_findings_and_right_derivatives():
    def smooth(_, gap):
        return pb.arctan2(gap, 2) * pb.solve(pb.eye(2)[None] + gap[:, None, None] ** 2, np.ones(2))[:, 0]

    run = shac(changed(reward=smooth))
    assert run.explain()["actor_loss"].findings == []
    assert all(run.gradcheck(order=3).values())


def test_shac_warns_if_no_gradient_reaches_the_actions():
    def step(self, state, action, generator):
        return Line.step(self, state, pb.sign(action), generator)

    with pytest.warns(UserWarning, match="no gradient comes back"):
        shac(changed(step=step), steps=1000)


def test_resuming_restores_a_variable_and_refuses_another_argument():
    class Scaled(Line):
        def __init__(self, offset=0):
            self.offset, self.scale = offset, pb.Variable(np.float32(1))

        @functools.cached_property
        def one(self):
            return np.ones(1)

        def reward(self, gap):
            return self.scale * self.one * gap + self.offset

    first, second = Scaled(), Scaled()
    shac(first, log_every=1, callbacks=lambda _: first.scale.assign(np.float32(0.3)))
    with pytest.raises(pb.InputError, match="argument offset differs"):
        pb.resume("run", Scaled(1), steps=800)
    pb.resume("run", second, steps=800, progress=False)
    assert second.scale.item() == np.float32(0.3)


def test_tasks_and_whole_actions_stay_within_their_spaces():
    class Whole(Line):
        action_space, task_space = spaces.Box(0, 5, (1,), int), spaces.Box(1, 2, (1,))

        def set_task(self, state, task):
            return pb.solve(task[:, :, None], state[:, None])[:, 0]

        def step(self, state, action, generator):
            return state, action[:, 0] % 1, False

    run = pb.train("maml", Whole(), steps=100, tasks=2, episodes=2, hidden=[4], progress=False)
    assert not np.any(run.metrics["return"])


def test_the_swing_up_follows_lagranges_equations():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(0, 2, (20, 4)), rng.uniform(-1, 1, (20, 1))
    after, *_ = InTensors("CartPoleSwingUp").step(pb.tensor(states), pb.tensor(actions), pb.Generator(0))
    for (x, speed, angle, rate), (push,), actual in zip(states, actions, after.numpy(), strict=True):
        inertia = [[1.1, 0.05 * np.cos(angle)], [0.05 * np.cos(angle), 0.1 / 3]]
        forces = [10 * push - 0.5 * speed + 0.05 * rate**2 * np.sin(angle), 0.05 * 9.81 * np.sin(angle)]
        new = np.array([speed, rate]) + 0.02 * (np.linalg.solve(inertia, forces) - [0, 1e-3 * rate**3])
        assert actual == pytest.approx([x + 0.02 * new[0], new[0], angle + 0.02 * new[1], new[1]])


def test_the_quadrotor_follows_newtons_and_eulers_equations():
    env, generator, rng = InTensors("Quadrotor"), pb.Generator(0), np.random.default_rng(0)
    states = env.set_task(env.reset(generator, 20), 0.6 + generator.uniform((20, 1)))
    actions = rng.uniform(-1, 1, (20, 4)).astype(np.float32)
    after = env.step(states, pb.tensor(actions), generator)[0]
    rotors = 0.12 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
    for state, action, seen in zip(states.numpy(), actions, env.observe(after).numpy(), strict=True):
        position, velocity, attitude, rates, _, (mass,) = np.split(state, [3, 6, 10, 13, 17])
        thrusts = 9.81 / 4 * (1 + action * (1 - np.exp(-1 / 3)))
        torque = thrusts @ (np.cross(rotors, [0, 0, 1]) + np.outer([1, -1, 1, -1], [0, 0, 0.02]))
        inertia = mass * np.array([0.012, 0.012, 0.02])
        rates = rates + 0.02 * ((torque - np.cross(rates, inertia * rates)) / inertia - 2 * rates)
        turned = Rotation.from_quat(attitude, scalar_first=True) * Rotation.from_rotvec(0.02 * rates)
        velocity = velocity + 0.02 * (
            turned.apply([0, 0, thrusts.sum() / mass]) - 0.2 * velocity - [0, 0, 9.81]
        )
        expected = [*(position + 0.02 * velocity), *velocity, *turned.as_matrix().T.ravel(), *rates]
        assert seen == pytest.approx(expected, abs=1e-4)


def test_a_function_becomes_a_policy_that_compiles_as_c():
    policy = pb.Policy.from_function(
        lambda weights, x: weights["k"] * x[:, 2:], {"k": np.float32(3)}, Pendulum()
    )
    assert policy.act(np.array([[0, 0, 0.5], [0, 0, -4]])) == pytest.approx(np.array([[1.5], [-2]]))
    policy.export("policy.h")
    subprocess.run(["cc", "-fsyntax-only", "-xc", "policy.h"], check=True)
