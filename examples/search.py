"""Searches for PPO's settings with Optuna, which prunes the trials that lag. It needs: pip install optuna"""

import argparse
import tempfile

import optuna

import pullback as pb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("env", nargs="?", default="CartPole-v1")
parser.add_argument("--steps", type=int, default=30_000)
parser.add_argument("--trials", type=int, default=20)
args = parser.parse_args()


def objective(trial: optuna.Trial) -> float:
    def prune(progress: pb.Progress) -> None:
        if progress.eval_return is not None:
            trial.report(progress.eval_return, progress.steps)
            if trial.should_prune():
                raise optuna.TrialPruned

    with tempfile.TemporaryDirectory() as folder:
        run = pb.train(
            "ppo",
            args.env,
            lr=trial.suggest_float("lr", 1e-5, 1e-2, log=True),
            gamma=1 - trial.suggest_float("1 - gamma", 1e-3, 0.1, log=True),
            epochs=trial.suggest_int("epochs", 1, 10),
            seed=trial.number,
            steps=args.steps,
            eval_every=args.steps // 5,
            callbacks=prune,
            out=folder,
            progress=False,
            video=False,
        )
        return float(run.evaluate(episodes=20)["mean_return"])


study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner())
study.optimize(objective, n_trials=args.trials)
print(f"The best return is {study.best_value:.0f}, with {study.best_params}")
