"""extract.py FOLDER writes the snippets as files to include. Those that are not code become strings."""

import sys
from pathlib import Path

from pages import SNIPPETS, Snippet


def as_source(snippet: Snippet) -> str:
    if snippet.language == "text":
        return f'R"snippet({snippet.text})snippet"\n'
    # So that a compiler's message names the page
    return f'#line {snippet.line} "{snippet.page}"\n{snippet.with_budgets_cut(by=20)}'


def main(folder: Path) -> None:
    wanted = {folder / name: one for name, one in SNIPPETS.items() if one.language in ("c", "cpp", "text")}
    for stale in set(folder.glob("*/*")) - set(wanted):
        stale.unlink()
    for file, snippet in wanted.items():
        source = as_source(snippet).encode()
        if not file.exists() or file.read_bytes() != source:  # Or each configuring would rebuild the test
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
