"""The program `graphclean`."""

import atexit
import gc
import os

from graphclean.cli import app

YOUNG_OBJECTS = 200_000


def main() -> None:
    """Runs a command. The libraries make a million objects that never die, so garbage is searched for less often."""
    gc.set_threshold(YOUNG_OBJECTS)
    status = 1
    # This runs after the handlers that the work registers, and saves the seconds that freeing those objects takes.
    atexit.register(lambda: os._exit(status))
    try:
        app(prog_name="graphclean")
    except SystemExit as end:
        status = int(end.code or 0)
        raise


if __name__ == "__main__":
    main()
