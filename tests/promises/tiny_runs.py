"""Runs of a few kilobytes. Between them they have every kind of policy, and of saved environment."""

import gymnasium
import numpy as np
from command import answer, settings

import pullback as pb

PPO = "envs=2 rollout=16 batch=16 epochs=2 lr=0.01 normalize_observations=true normalize_rewards=true"
DDPG = "envs=2 replay=64 warmup=16 batch=8 updates_per_step=0.5"
TEACHER = "teacher_update_frequency=192 teacher_update_offset=192 test_every=320 mastery_grid=2"
BUILT_IN = {
    "ppo": ("ppo", "CartPole-v1", f"{PPO} steps=192"),
    "ppo_shared": ("ppo", "Acrobot-v1", f"{PPO} steps=192 shared_network=true activation=relu"),
    "ddpg": ("ddpg", "MountainCarContinuous-v0", f"{DDPG} steps=48 noise=ou"),
    "td3": ("td3", "Pendulum-v1", f"{DDPG} steps=96"),
    "maml": ("maml", "Navigation2D", "tasks=2 episodes=2 test_episodes=2 steps=1600"),
    "spdl": ("spdl", "PointMass3D", f"{PPO} {TEACHER} steps=640"),
    "sac": ("sac", "Pendulum-v1", f"{DDPG} steps=96 activation=silu critic_hidden=5"),
    "shac": ("shac", "CartPoleSwingUp", "envs=2 horizon=4 steps=96 activation=elu layer_norm=true"),
}


def train(name, *flags):
    algorithm, environment, own = BUILT_IN[name]
    return answer(
        "train", algorithm, environment, "--threads=1", *settings(f"hidden=4,3 log_every=48 {own}"), *flags
    )


class Corridor(gymnasium.Env):
    """Five steps, each of which pays the sum of its action. The stored runs need it to stay as it is."""

    observation_space = gymnasium.spaces.Dict(
        clock=gymnasium.spaces.Discrete(6, start=1), place=gymnasium.spaces.Box(-20, 20, (2,), np.float64)
    )
    action_space = gymnasium.spaces.Box(np.float32([[-1, 0]]), np.float32([[1, 3]]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock, self.place = 1, np.zeros(2)
        return {"clock": self.clock, "place": self.place}, {}

    def step(self, action):
        self.clock, self.place = self.clock + 1, self.place + action[0]
        return {"clock": self.clock, "place": self.place}, float(action.sum()), self.clock == 6, False, {}


class Doors(gymnasium.Env):
    """Four steps before a picture, at each of which another door is shut. It must stay as it is too."""

    observation_space = gymnasium.spaces.Box(0, 255, (6, 6, 1), np.uint8)
    action_space = gymnasium.spaces.Discrete(3, start=1)

    def action_masks(self):
        return np.arange(3) != self.clock % 3

    def _picture(self):
        return (np.arange(36).reshape(6, 6, 1) * 37 * (self.clock + 1) % 256).astype(np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return self._picture(), {}

    def step(self, action):
        assert self.action_masks()[action - 1]
        self.clock += 1
        return self._picture(), float(action), self.clock == 4, False, {}


class Skip:
    """A network of the user's own."""

    def __init__(self, name, inputs, outputs):
        self.direct, self.deep = pb.Mlp("direct", inputs, [], outputs), pb.Mlp("deep", inputs, [3], outputs)

    def init(self, generator):
        return self.direct.init(generator) | self.deep.init(generator)

    def __call__(self, weights, x):
        return self.direct(weights, x) + self.deep(weights, x)


def new_teacher():
    return pb.SelfPacedTeacher([-9, -9], [9, 9], 1, 0, 10, 10, 10, pb.PercentageAlphaFunction(1, 1))


def teach(teacher, episodes):
    teacher.value_estimator = lambda states: states[:, 0]
    for _ in range(episodes):
        task = teacher.sample_task()
        teacher.record_initial_state(task, task)
        teacher.step_update(task, None, 1, task, True)
        teacher.episodic_update(task, 1, False)
    return teacher
