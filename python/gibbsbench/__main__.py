"""The `gibbsbench` command."""

import os
import sys

from gibbsbench._native import command


def main() -> int:
    """Runs the command with this process's arguments, and returns its exit code."""
    launcher = os.path.abspath(sys.argv[0])
    if launcher == os.path.abspath(__file__):
        import sysconfig

        launcher = os.path.join(sysconfig.get_path("scripts"), "gibbsbench")
    return command(["gibbsbench", *sys.argv[1:]], launcher)


if __name__ == "__main__":
    sys.exit(main())
