"""Opens real runs' reports in a real browser. Takes the path of the pullback program."""

import csv
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from browser import Browser

PROGRAM = Path(sys.argv.pop(1)).resolve()
HOSTILE = "<!--<script></script><img src=x onerror=alert(1)>\"'&amp;\u2028é" + "w" * 80
PPO = "ppo Pendulum-v1 --steps 4096 --set envs=2 --set rollout=256 --set log_every=1 --set epochs=1"
RUNS = {
    "ppo": PPO,
    "seed": PPO + " --seed 1",
    "slow": PPO + " --set lr=1e-5",
    "td3": "td3 Pendulum-v1 --steps 2000 --set hidden=16 --set log_every=400",
    "stuck": "ddpg Pendulum-v1 --steps 8400 --set hidden=4 --set envs=20 --set batch=8 --set activation=tanh"
    " --set updates_per_step=0.01 --set actor_lr=1000 --set warmup=20",
    "maml": "maml Navigation2D --steps 20000 --set tasks=2 --set episodes=4 --set test_episodes=4",
    "bandit": "maml Bandit --steps 4000",
    "spdl": "spdl PointMass3D --steps 20000 --set test_every=4000",
}


def pullback(*arguments: str) -> None:
    subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL)


def numbers_in(words: str) -> list[float]:
    plain = words.replace(",", "").replace("\N{MINUS SIGN}", "-")
    return [float(number) for number in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", plain)]


class Page(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        os.chdir(scratch)
        for name, arguments in RUNS.items():
            pullback("train", *arguments.split(), "--out", name, "--threads", "1")
        pullback("report", "ppo", "seed", "--out", "seeds/report.html")
        pullback("report", "ppo", "seed", "slow", "td3", "spdl", "--out", "mixed/report.html")
        cls.browser = Browser(scratch / "profile")
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self) -> None:
        self.assertEqual(self.browser.complaints(), [])

    def text(self, selector: str) -> str:
        return str(self.browser.evaluate(f"document.querySelector('{selector}').innerText"))

    def count(self, selector: str) -> int:
        return int(self.browser.evaluate(f"document.querySelectorAll('{selector}').length"))

    def open_metrics(self, folder: str, metrics: str, width: int = 1200) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "metrics.csv").write_text(metrics, encoding="utf-8")
        pullback("report", folder)
        self.browser.open(Path(folder, "report.html"), width)

    def test_every_page_draws_its_charts_and_fits_the_window(self) -> None:
        undrawn = (
            """[...document.querySelectorAll('.chart')].filter(chart => !chart.querySelector('.curve'))"""
        )
        for name in [*RUNS, "seeds", "mixed"]:
            for width in (360, 1200):
                with self.subTest(name=name, width=width):
                    self.browser.open(Path(name, "report.html"), width)
                    self.assertEqual(self.browser.complaints(), [])
                    self.assertGreater(self.count(".chart"), 1)
                    self.assertEqual(self.browser.evaluate(undrawn + ".length"), 0)
                    self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), width)
                    markup = self.browser.evaluate("document.querySelector('main').innerHTML")
                    self.assertNotRegex(markup, r"NaN|undefined|Infinity|\[object|>null<")

    def test_the_readout_gives_the_files_values(self) -> None:
        with Path("ppo/metrics.csv").open() as file:
            rows = [[float(row["steps"]), float(row["return"])] for row in csv.DictReader(file)]
        self.browser.open(Path("ppo/report.html"))
        self.assertEqual(self.count(".readout:not([hidden])"), 0)
        self.browser.point_at(".chart", 0.99)
        self.assertEqual(numbers_in(self.text(".readout")), rows[-1])
        self.browser.point_at(".chart", 0.01, click=True)
        for row in rows:
            self.assertEqual(numbers_in(self.text(".readout")), row)
            self.browser.press("ArrowRight")
        self.browser.point_at("h1")
        self.assertEqual(self.count(".readout:not([hidden])"), 0)

    def test_the_player_plays_pauses_and_scrubs(self) -> None:
        picture = "document.querySelector('.stage').innerHTML"
        self.browser.open(Path("ppo/report.html"))
        self.assertEqual(numbers_in(self.text(".clock"))[:2], [200, 200])
        self.assertEqual(self.count("[aria-label=Play]"), 1, "it must not start if motion is unwelcome")

        self.browser.open(Path("ppo/report.html"), still=False)
        pictures = set()
        for _ in range(1000):
            pictures.add(self.browser.evaluate(picture))
            if len(pictures) == 4:
                break
            self.browser.settle()
        self.assertEqual(len(pictures), 4)
        self.browser.point_at("[aria-label=Pause]", click=True)
        paused = self.text(".clock")
        for _ in range(10):
            self.browser.settle()
        self.assertEqual(self.text(".clock"), paused)
        self.browser.point_at(".controls input", 0.5, click=True)
        self.assertAlmostEqual(numbers_in(self.text(".clock"))[0], 100, delta=2)

    def test_each_kind_of_run_has_its_own_sections(self) -> None:
        self.browser.open(Path("maml/report.html"))
        self.assertEqual(self.text("h2"), "Adaptation")
        self.assertEqual(self.count(".grid .stage .trail"), 8)
        self.browser.open(Path("spdl/report.html"))
        self.assertEqual(self.text("h2"), "Curriculum")
        self.assertEqual(self.count(".stack .chart"), 3)
        self.assertGreater(self.count("ellipse"), 1)
        self.browser.open(Path("seeds/report.html"))
        self.assertEqual(self.count(".pair .band"), 1)
        self.assertIn("actor.log_std", self.text("main"))
        self.browser.open(Path("mixed/report.html"))
        self.assertEqual(self.count(".legend span"), 4)

    def test_a_comparison_names_a_winner_only_beyond_doubt(self) -> None:
        finals = {"high": (9, 10, 11), "close": (8, 9, 10), "low": (0, 1, 2), "lone": (5,)}
        for name, returns in finals.items():
            for seed, value in enumerate(returns):
                Path(name, f"seed-{seed}").mkdir(parents=True)
                Path(name, f"seed-{seed}/metrics.csv").write_text(f"steps,return\n1,{value}\n")
        for other, words in (("low", "The highest"), ("close", "intervals overlap"), ("lone", "One seed")):
            pullback("report", "high", other, "--out", f"{other}.html")
            self.browser.open(Path(f"{other}.html"), 1200)
            self.assertIn(words, self.text("header"))

    def test_the_view_changes_the_axis_the_band_and_the_smoothing(self) -> None:
        for seed in range(3):
            folder = Path("viewed", f"seed-{seed}")
            folder.mkdir(parents=True)
            rows = "".join(f"{step},{seed + 30 * (step == 3)}\n" for step in range(1, 6))
            (folder / "metrics.csv").write_text("steps,return\n" + rows)
            (folder / "timing.csv").write_text(f"steps,seconds\n1,{10 + seed}\n5,{50 + seed}\n")
        pullback("report", "viewed")
        self.browser.open(Path("viewed/report.html"))

        def middle_with(name: str, value: str) -> list[float]:
            control = f"document.querySelector('[name={name}]')"
            self.browser.evaluate(f"{control}.value = '{value}', {control}.oninput()")
            self.browser.settle()
            self.browser.point_at(".chart", 0.6)
            return numbers_in(self.text(".readout"))

        self.assertEqual(middle_with("band", "range"), [3, 31, 30, 32, 3])
        self.assertEqual(middle_with("band", "interval"), [3, 31, 28.5, 33.5, 3])  # t is 4.3 for three.
        self.assertEqual(middle_with("axis", "seconds")[:2], [31, 31])
        self.assertEqual(middle_with("smoothing", "0.2")[1], 11)

    def test_warnings_and_findings_are_shown(self) -> None:
        self.browser.open(Path("stuck/report.html"))
        self.assertIn("the gradient stays exactly zero", self.text(".warning"))
        self.assertIn("is saturated", self.text("ol"))
        self.assertGreater(self.count("td .finding"), 0)

    def test_dark_pages_are_dark(self) -> None:
        for dark in (False, True):
            self.browser.open(Path("ppo/report.html"), dark=dark)
            colour = self.browser.evaluate("getComputedStyle(document.body).backgroundColor")
            self.assertEqual(numbers_in(colour)[0] < 128, dark)

    def test_names_stay_text(self) -> None:
        heading = HOSTILE[:60].replace('"', '""')
        self.open_metrics(
            HOSTILE + os.fsdecode(b"\xff"), f'steps,return,"{heading}",__proto__\n1,2,3,4\n', 360
        )
        self.assertEqual(
            self.browser.evaluate("document.querySelector('h1').textContent"), HOSTILE + "\ufffd"
        )
        self.assertEqual(
            self.browser.evaluate("document.querySelector('.grid h3').textContent"), HOSTILE[:60]
        )
        self.assertEqual(self.count("img"), 0)
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)

    def test_odd_metrics_are_drawn(self) -> None:
        for rows in (
            "",
            "5,\n",
            "0,0\n",
            "1,7\n1,7\n",
            "1,1e308\n2,-1e308\n",
            "1,5e-324\n2,0\n",
            "1,1e9\n2,1000000001\n",
        ):
            with self.subTest(rows=rows):
                self.open_metrics("odd", "steps,return\n" + rows)
                self.assertEqual(self.browser.complaints(), [])
                self.assertIn("Too early to tell", self.text(".verdict"))


if __name__ == "__main__":
    unittest.main()
