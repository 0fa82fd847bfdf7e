"""The pullback command, with Gymnasium's environments."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from pullback import _core
from pullback._outside import Outside
from pullback._recipe import Recipe


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The library handles it while there is something to save.
    if any(":" in word for word in sys.argv[1:]):
        sys.path.append(str(Path.cwd()))  # For module:function. At the end, it hides no installed package.
    with contextlib.closing(Outside(Recipe())) as outside:
        return _core.command_line([b"pullback", *map(os.fsencode, sys.argv[1:])], outside)


if __name__ == "__main__":
    sys.exit(main())
