"""How a process ended, in words."""

import signal

_SHELL = {126: "the command is not executable", 127: "the command was not found"}
_SIGNALS = {
    signal.SIGKILL: "most often for using too much memory",
    signal.SIGSEGV: "a segmentation fault",
    signal.SIGBUS: "a bus error, often from running out of shared memory",
    signal.SIGABRT: "it aborted",
    signal.SIGFPE: "an arithmetic error",
    signal.SIGILL: "an illegal instruction",
}


def describe_status(status: int) -> str:
    """The rest of a sentence that starts with a command. A shell reports signal N as status 128 + N."""
    number = -status if status < 0 else status - 128
    if number in list(signal.Signals):
        killer = signal.Signals(number)
        return f"was killed by {killer.name}" + (f" ({_SIGNALS[killer]})" if killer in _SIGNALS else "")
    return f"exited with status {status}" + (f" ({_SHELL[status]})" if status in _SHELL else "")
