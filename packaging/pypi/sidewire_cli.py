"""The command `sidewire-cli`, which is the one that `uvx sidewire-cli` looks for. `sidewire` is the program itself."""

import os
import signal
import sys


def main() -> None:
    folder = os.path.dirname(sys.argv[0])
    # uvx puts its own environment first, whose bare Python the agent's commands would get.
    first, _, rest = os.environ.get("PATH", "").partition(os.pathsep)
    if (
        first == folder
        and "UV" in os.environ
        and os.environ.get("VIRTUAL_ENV") != sys.prefix
    ):
        os.environ["PATH"] = rest

    command = [os.path.join(folder, "sidewire"), *sys.argv[1:]]
    if os.name == "nt":
        import subprocess

        # The console sends Ctrl+C to the child too.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    # Python ignores these, and the agent would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command[0], command)
