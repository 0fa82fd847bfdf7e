"""scripts_test.py PULLBACK_BENCH tests what reads its results, and that the guide's code is compiled code."""

import json
import math
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv.pop(1))
SVG = "{http://www.w3.org/2000/svg}"


def row(name: str, nanoseconds: float = 1, flops: float = 0, moved: float = 0) -> dict[str, object]:
    counters = {key: value for key, value in (("GFLOP/s", flops), ("GB/s", moved)) if value}
    times = {"cpu_time": nanoseconds, "real_time": 7, "time_unit": "ns"}
    return {"run_name": name, "run_type": "iteration", **times, **counters}


def results(*rows: dict[str, object]) -> str:
    return json.dumps(
        {"context": {"cpu_kernels": "avx2, baseline", "OpenBLAS": "absent"}, "benchmarks": rows}
    )


class Scripts(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, name: str, contents: str) -> Path:
        (self.folder / name).write_text(contents)
        return self.folder / name

    def script(self, name: str, *arguments: object, status: int = 0) -> str:
        command = [sys.executable, "-B", str(ROOT / "bench" / name), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return re.sub(" +", " ", done.stdout + done.stderr)

    def circles(self) -> dict[str, tuple[float, float]]:
        found = ElementTree.parse(self.folder / "roofline.svg").findall(f"{SVG}circle[{SVG}title]")
        return {c[0].text.partition(":")[0]: (float(c.get("cx")), float(c.get("cy"))) for c in found}

    def test_compare_takes_medians_and_says_what_it_cannot_compare(self) -> None:
        old = results(*(row("a", t) for t in (7900, 8000, 9900)), row("b", 9), row("b", 11), row("gone"))
        new = results(row("a", 2000), row("b", 10), row("fresh"))
        output = self.script("changes.py", self.save("old", old), self.save("new", new))
        for line in (
            "a | 8 us | 2 us | 4.00 |",
            "1.00 (within noise)",
            "gone | 1 ns | absent",
            "2 rows: 2.00",
        ):
            self.assertIn(line, output)
        broken = self.save("broken", results({**row("a"), "error_occurred": True}, row("b")))
        self.assertIn("a | 8 us | FAILED", self.script("changes.py", "old", broken, status=1))

    def test_bad_files_are_named(self) -> None:
        for contents in ("", "[]", "{}", '{"context": {}, "benchmarks": [1]}', results()):
            self.assertIn(
                "bad.json", self.script("changes.py", self.save("bad.json", contents), "x", status=1)
            )
        self.assertIn("cannot read nowhere", self.script("roofline.py", "--results=nowhere", status=1))
        no_roofs = self.save("bare", results(row("Adam/1", 1, 1, 1)))
        self.assertIn("Peak/", self.script("roofline.py", "--results", no_roofs, status=1))

    def test_rows_at_their_bounds_lie_on_the_roofs(self) -> None:
        peaks = row("Peak/multiply_add", flops=100), row("Peak/copy/16KiB", moved=20)
        rows = row("Adam/ridge", 1, 100, 20), row("Adam/slope", 1, 10, 20), row("Adam/flat", 1, 100, 2)
        self.script("roofline.py", "--results", self.save("saved", results(*peaks, *rows)))
        ridge, slope, flat = self.circles().values()
        lines = ElementTree.parse(self.folder / "roofline.svg").findall(f"{SVG}line[@stroke-width='1.5']")
        level, rising = ([(float(e.get(f"x{i}")), float(e.get(f"y{i}"))) for i in (1, 2)] for e in lines)
        self.assertEqual([level[0], rising[1], flat[1]], [ridge, ridge, ridge[1]])
        self.assertAlmostEqual(math.dist(rising[0], slope) + math.dist(slope, ridge), math.dist(*rising), 1)
        self.assertAlmostEqual(flat[0] - ridge[0], ridge[0] - slope[0], delta=0.3)

    def test_a_row_is_drawn_against_the_memory_that_holds_it_and_a_users_in_its_own_colour(self) -> None:
        sizes = row("Peak/copy/16KiB", moved=80), row("Peak/copy/4096KiB", moved=10)
        rows = row("Map/small", 1e3, 1, 8), row("Map/large", 1e5, 1, 8), row("Mine/large", 1e5, 1, 8)
        saved = self.save("saved", results(row("Peak/multiply_add", flops=100), *sizes, *rows))
        self.script("roofline.py", "--results", saved, "--rows=M")
        picture = ElementTree.parse(self.folder / "roofline.svg")
        roofs = [path[0].text.split()[3] for path in picture.findall(f"{SVG}path")]
        self.assertEqual(roofs, ["10.0", "1.2", "1.2"])
        small, large, mine = (each.get("fill") for each in picture.findall(f"{SVG}circle[{SVG}title]"))
        self.assertTrue(small == large != mine)

    def test_only_the_example_rows_are_taken_for_a_users(self) -> None:
        sys.path.insert(0, str(ROOT / "bench"))
        from roofline import Point

        names = subprocess.check_output([PROGRAM, "--benchmark_list_tests"], text=True).split()
        own = [name for name in names if name[0].isupper() and Point(name, 1, 1, 1).series == "yours"]
        self.assertTrue(own)
        self.assertEqual([name for name in own if not re.search("^Softsign/|/mine$", name)], [])

    def test_the_programs_own_results_are_understood(self) -> None:
        flags = (
            "--gemm=8x4x2",
            "--benchmark_filter=^(Peak/(mul|copy/16K)|Gemm.*NN/)",
            "--benchmark_min_time=0.001",
        )
        subprocess.run(
            [PROGRAM, *flags, f"--benchmark_out={self.folder}/saved"], check=True, capture_output=True
        )
        timed = {each["name"]: each for each in json.loads((self.folder / "saved").read_text())["benchmarks"]}
        ours = timed["Gemm/8x4x2/NN/pullback"]
        self.assertAlmostEqual(ours["GFLOP/s"] / ours["GB/s"], 2 * 8 * 4 * 2 / (4 * (16 + 8 + 32)))
        self.assertIn("rows: 1.00", self.script("changes.py", "saved", "saved"))
        self.script("roofline.py", "--program", PROGRAM, *flags)
        self.assertLessEqual({"Gemm/8x4x2/NN/pullback", "Gemm/8x4x2/NN/Eigen"}, set(self.circles()))

    def test_the_gemm_table_is_of_rows_that_exist(self) -> None:
        sys.path.insert(0, str(ROOT / "bench"))
        from gemm import PRODUCTS, SHAPES

        names = [f"Gemm/{product}/{contender}" for contender in ("pullback", "Eigen") for product in PRODUCTS]
        listed = subprocess.run(
            [PROGRAM, *SHAPES, "--benchmark_list_tests"], check=True, capture_output=True, text=True
        )
        self.assertLessEqual(set(names), set(listed.stdout.split()))

        rates = [20] + len(PRODUCTS) // 2 * [10, 40] + len(PRODUCTS) * [5]
        rows = [row(name, flops=rate) for name, rate in zip(names, rates, strict=True)]
        canned = results(row("Peak/multiply_add", flops=50), *rows)
        self.save("pullback_bench", f"#!/bin/sh\necho '{canned}'\n").chmod(0o755)
        output = self.script("gemm.py", "--program", self.folder / "pullback")
        self.assertEqual(output.count("Geometric mean | 20.0 | 5.0 | 40% |"), 1)

    def test_the_guides_code_is_in_the_program(self) -> None:
        snippets = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/kernels.md").read_text(), re.DOTALL)
        source = " ".join((ROOT / "bench/own_kernels.cpp").read_text().split())
        self.assertTrue(snippets)
        for paragraph in "\n\n".join(snippets).split("\n\n"):
            self.assertIn(" ".join(paragraph.split()), source)


if __name__ == "__main__":
    unittest.main()
