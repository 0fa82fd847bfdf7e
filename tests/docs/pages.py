"""Reads the project's Markdown pages: their headings, their links and their fenced snippets."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(?P<language>\S*).*\n(?P<text>(?:.*\n)*?) *```$", re.MULTILINE)


@dataclass(frozen=True)
class Snippet:
    name: str  # PAGE/ANCHOR.LANGUAGE, with -2 and so on after the anchor for a section's later ones
    language: str
    page: Path
    line: int
    text: str

    def with_budgets_cut(self, by: int) -> str:
        """A budget is a number with digit separators."""
        budget = r"\b\d{1,3}(['_]\d{3})+\b"
        return re.sub(budget, lambda found: str(int(re.sub(r"\D", "", found[0])) // by), self.text)


def prose(markdown: str) -> str:
    return FENCE.sub("", markdown)


def anchors(markdown: str) -> list[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(markdown), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(markdown: str) -> list[str]:
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(markdown)))


def read_snippets() -> dict[str, Snippet]:
    found, seen = {}, Counter()
    for page in PAGES:
        markdown = page.read_text(encoding="utf-8")
        for fence in FENCE.finditer(markdown):
            before, language = markdown[: fence.start()], fence["language"] or "text"
            section = "/".join([page.stem, *anchors(before)[-1:]])
            seen[section, language] += 1
            number = seen[section, language]
            name = f"{section}-{number}.{language}" if number > 1 else f"{section}.{language}"
            found[name] = Snippet(name, language, page, before.count("\n") + 2, fence["text"])
    return found


SNIPPETS = read_snippets()
