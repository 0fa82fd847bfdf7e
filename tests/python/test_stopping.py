"""Long calls end when they are told to, and Python exits around them."""

import signal

import pytest
from worlds import Walk, outcome, run_script, start_script, train_briefly

import pullback as pb

BRIEF_MAML = "pb.train('maml', 'Navigation2D', steps=1, tasks=1, episodes=2, progress=False)"


@pytest.mark.parametrize(
    ("setup", "call"),
    [
        ("run = train_briefly('Pendulum-v1')", "run.evaluate(10**12)"),
        (f"run = {BRIEF_MAML}", "run.evaluate(10**6)"),
        ("", "pb.train('td3', 'Pendulum-v1', warmup=10**12, steps=10**13, replay=200, progress=False)"),
        ("", "train_briefly(Walk, epochs=2**24, rollout=256, batch=1)"),
        ("", "pb.train('maml', 'Navigation2D', tasks=2**16, episodes=500, epochs=1, progress=False)"),
        ("x = pb.tensor(np.ones(1), True); y = pb.sin(x * np.ones(10**6))", "pb.jacobian(y, x)"),
    ],
)
def test_one_ctrl_c_ends_a_call_that_would_take_hours(setup: str, call: str) -> None:
    printed = run_script(f"""
        import os, signal, threading
        from worlds import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        {setup}
        try:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert printed == "stopped\n"


def test_a_slow_rollout_is_left_partway_and_resumes_exactly() -> None:
    script = start_script("""
        import signal, time
        from worlds import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Slow(Walk):
            def step(self, action):
                if self.total_steps == 40 and not os.path.exists("sent"):
                    open("sent", "w").close()
                    signal.raise_signal(signal.SIGINT)
                time.sleep(0.005 * (self.total_steps >= 40))
                return super().step(action)
        train_briefly(Slow, steps=3000, rollout=1000, batch=1000)
    """)
    script.communicate()
    assert script.returncode == -signal.SIGINT
    assert not pb.load("run").metrics
    pb.resume("run", Walk, progress=False)
    train_briefly(Walk, "unbroken", steps=3000, rollout=1000, batch=1000)
    assert outcome("run") == outcome("unbroken")


@pytest.mark.parametrize(
    "work",
    [
        "train_briefly('Pendulum-v1', steps=10**12)",
        "train_briefly(Walk, steps=10**12, workers=1)",
        "train_briefly('Pendulum-v1').evaluate(10**12)",
        "[pb.sum(x @ x).item() for x in [pb.ones((200, 200))] for _ in range(10**12)]",
    ],
)
def test_python_exits_cleanly_around_a_daemon_thread(work: str) -> None:
    script = start_script(f"""
        import threading, time
        from worlds import *
        if __name__ == "__main__":
            threading.Thread(target=lambda: {work}, daemon=True).start()
            time.sleep(0.5)
    """)
    assert script.communicate() == ("", "")
    assert script.returncode == 0
