"""host_test.py BUILD CMAKE builds a user's project from the CMake snippet and the C snippets."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from pages import ROOT, SNIPPETS

BUILD, CMAKE = Path(sys.argv.pop(1)).resolve(), sys.argv.pop(1)
INSTALLED, COPIED, FETCHED = SNIPPETS["embedding/add-it-to-your-build.cmake"].text.split("\n\n")


class Host(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        shutil.copytree(Path(__file__).parent / "host", ".", dirs_exist_ok=True)

    def output(self, *command: str | Path) -> str:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def configure(self, way: str, flag: str) -> None:
        """This fails unless the way has defined pullback's targets."""
        Path("way.cmake").write_text(way)
        self.output(CMAKE, "-B", "build", f"-DSNIPPETS={BUILD}/tests/docs/snippets", flag)

    def test_the_c_snippets_work_with_an_installed_tree(self) -> None:
        self.output(CMAKE, "--install", BUILD, "--prefix", "tree")
        self.output("tree/bin/pullback", "train", "ppo", "Pendulum-v1", "--steps=1", "--out=run")
        self.output("tree/bin/pullback", "export", "run", "--format=c", "--out=policy.h")
        self.configure(INSTALLED, f"-DCMAKE_PREFIX_PATH={Path.cwd()}/tree")
        self.output(CMAKE, "--build", "build")
        self.assertEqual(self.output("build/game"), "")

    # The slow tests rebuilt.subdirectory and rebuilt.fetch_content go on to build these two.
    def test_a_copy_of_the_sources_gives_the_targets(self) -> None:
        Path("pullback").symlink_to(ROOT)
        self.configure(COPIED, "-DFETCHCONTENT_FULLY_DISCONNECTED=ON")

    def test_fetching_gives_the_targets(self) -> None:
        self.configure(FETCHED, f"-DFETCHCONTENT_SOURCE_DIR_PULLBACK={ROOT}")


if __name__ == "__main__":
    unittest.main()
