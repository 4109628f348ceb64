"""`task.setup`: the user's own command, run once in their folder with their environment and the network."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

from autoresearch.model.errors import AutoresearchError
from autoresearch.runners.causes import describe_status

# The command runs beside a watcher that ends the whole process group when our end of a pipe closes,
# as it does however this process dies.
_SUPERVISED = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec /bin/sh -c "$1" 3<&-'
_STDERR = 2


async def run_setup(command: str, project: Path) -> None:
    """Its output goes to our standard error."""
    watched, held = os.pipe()
    with os.fdopen(watched), os.fdopen(held, "w"):
        argv = ("/bin/sh", "-c", _SUPERVISED, "setup", command)
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=project, stdin=watched, stdout=_STDERR, start_new_session=True
        )
        try:
            await process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            status = await process.wait()
    if status:
        raise AutoresearchError(f"task.setup (`{command}`) {describe_status(status)}. Fix it, and run again.")
