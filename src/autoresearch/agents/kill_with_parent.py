"""Runs a program that cannot outlive the harness: `python kill_with_parent.py PIPE CORES PROGRAM ARGUMENT...`.

PIPE is a named pipe that the harness holds open. When the harness closes it, or dies, the program is killed.
This file is run as a script, with only the standard library.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main(parent_pipe: str, cores: str, *argv: str) -> int:
    os.setsid()  # a first Ctrl-C at the terminal lets calls in flight finish
    os.nice(10)
    if cores and sys.platform == "linux":
        os.sched_setaffinity(0, map(int, cores.split(",")))
    pipe = os.open(parent_pipe, os.O_RDONLY | os.O_NONBLOCK)  # a blocking open would wait for a harness that is gone
    os.set_blocking(pipe, True)
    program = subprocess.Popen(argv, start_new_session=True)
    pipe_closed = threading.Event()

    def kill(*_: object) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(program.pid, signal.SIGKILL)

    def watch() -> None:
        os.read(pipe, 1)
        pipe_closed.set()
        kill()

    signal.signal(signal.SIGTERM, kill)
    threading.Thread(target=watch, daemon=True).start()
    status = program.wait()
    kill()  # whatever it left running
    return 0 if pipe_closed.is_set() else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
