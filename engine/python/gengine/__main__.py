"""The gengine command, which the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = Path(__file__).parent / "bin" / "gengine"
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
