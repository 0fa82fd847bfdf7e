"""Checks what needs no build: links, quotations, the diagram, and that every snippet has a test."""

import re
import unittest
from itertools import pairwise
from pathlib import Path

from pages import PAGES, ROOT, SNIPPETS, anchors, links, prose

# The build compiles these files.
QUOTATIONS = {
    "kernels/a-kernel-of-your-own.cpp": "bench/own_kernels.cpp",
    "kernels/a-kernel-of-your-own-2.cpp": "bench/own_kernels.cpp",
    "kernels/a-kernel-of-your-own-3.cpp": "bench/own_kernels.cpp",
    "maml/maml-on-grad-alone.cpp": "examples/maml_sine.cpp",
}


class Pages(unittest.TestCase):
    def test_every_snippet_is_used_by_a_test(self) -> None:
        tests = b"".join(file.read_bytes() for file in Path(__file__).parent.rglob("*.*") if file.is_file())
        # shell_test.py takes all of its two languages.
        names = [name for name, snippet in SNIPPETS.items() if snippet.language not in ("sh", "console")]
        unused = [name for name in names if f'"{name}"'.encode() not in tests]
        self.assertEqual(unused, [], "See CONTRIBUTING.md#snippets-in-the-docs")

    def test_no_fence_goes_unread(self) -> None:
        for page in PAGES:
            with self.subTest(page.name):
                self.assertEqual(re.findall("(?:```|~~~).*", prose(page.read_text(encoding="utf-8"))), [])

    def test_relative_links_resolve(self) -> None:
        found = [(page, link) for page in PAGES for link in links(page.read_text(encoding="utf-8"))]
        self.assertTrue(found)
        for page, link in found:
            if "://" in link:
                continue
            with self.subTest(page=page.name, link=link):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                self.assertTrue(target.exists())
                if anchor:
                    self.assertIn(anchor, anchors(target.read_text(encoding="utf-8")))

    def test_quotations_are_in_their_files(self) -> None:
        for name, file in QUOTATIONS.items():
            source = " ".join((ROOT / file).read_text(encoding="utf-8").split())
            self.assertTrue(" ".join(SNIPPETS[name].text.split()) in source, f"{file} lacks {name}")

    def test_each_arrow_between_layers_is_a_link_in_the_build(self) -> None:
        for chain in re.split(r"\s{2,}", SNIPPETS["architecture/layers.text"].text.strip()):
            for lower, uppers in pairwise(chain.split(" ← ")):
                for upper in uppers.split(", "):
                    build = (ROOT / upper / "CMakeLists.txt").read_text(encoding="utf-8")
                    self.assertRegex(build, rf"(ABOVE [a-z ]*|pullback::)\b{lower}\b")


if __name__ == "__main__":
    unittest.main()
