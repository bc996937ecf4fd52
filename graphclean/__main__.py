"""The program `graphclean`."""

import atexit
import gc
import sys

from graphclean.cli import app

YOUNG_OBJECTS = 200_000


def main() -> None:
    """Runs a command. The libraries make a million objects that never die, so garbage is searched for less often."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    # No command compiles kernels. PyG would import Triton anyway, which reports frozen objects as leaks at the exit.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    app(prog_name="graphclean")


if __name__ == "__main__":
    main()
