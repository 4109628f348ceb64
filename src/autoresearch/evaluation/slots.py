"""Divides this machine into equal slots, since results on a time budget compare only on equal hardware."""

import os
import platform
import re
import shutil
import socket
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from autoresearch.errors import UsageError
from autoresearch.text import count

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass(frozen=True)
class Slot:
    cores: tuple[int, ...]
    gpus: tuple[str, ...] | None  # None: all that the user's environment shows
    port: int
    threads: int | None = None  # None: it has the whole machine, so libraries may choose

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, with what keeps a command inside this slot."""
        env = dict(base)
        env["MASTER_PORT"] = env["PET_MASTER_PORT"] = str(self.port)  # torchrun reads its options from PET_*
        env["PET_RDZV_ENDPOINT"] = f"127.0.0.1:{self.port}"
        if self.gpus is not None:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(self.gpus)
        if self.threads:
            env |= dict.fromkeys(_THREAD_COUNTS, str(self.threads))
        return env

    def describe(self) -> str:
        """Such as "4 cores of AMD EPYC 7R13, 1 x NVIDIA H100 with 81559 MiB"."""
        details = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
        gpus = visible_gpus() if self.gpus is None else self.gpus
        kinds = sorted({each.replace(", ", " with ") for each in ask_nvidia("name,memory.total")}) if gpus else []
        cards = f", {len(gpus)} x {' or '.join(kinds) or 'GPU'}" if gpus else ""
        return f"{count(self.threads or len(self.cores), 'core')} of {model[1] if model else platform.machine()}{cards}"


def spare_slot(cores: tuple[int, ...]) -> Slot:
    """For an agent's commands on cores that no evaluation uses. The GPUs are all the slots'."""
    return Slot(cores, (), _free_ports(1)[0], threads=len(cores))


def divide(jobs: int, gpus: int | None, *, spare: bool) -> tuple[list[Slot], tuple[int, ...]]:
    """Equal slots, and the cores left for agents: none, unless `spare` asks and the slots can afford it."""
    cores = usable_cores()
    shares, left = share_cores(cores, jobs, spare=spare)
    whole_machine = jobs == 1 and not left
    threads = None if whole_machine else len(shares[0]) if jobs <= len(cores) else 1
    if threads and (wanted := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        threads = min(threads, int(wanted) or threads)  # the user's own count stands, if it is lower
    parts = zip(shares, _share_gpus(jobs, gpus), _free_ports(jobs), strict=True)
    return [Slot(share, devices, port, threads) for share, devices, port in parts], left


def share_cores(cores: tuple[int, ...], jobs: int, *, spare: bool) -> tuple[list[tuple[int, ...]], tuple[int, ...]]:
    size = len(cores) // jobs
    if not size:
        return [cores] * jobs, ()  # pinning would leave some cores more crowded than others
    spare = spare and len(cores) >= 4
    if spare and size >= 4 and size * jobs == len(cores):  # a slot gives up at most a quarter
        size -= 1
    return [cores[job * size : (job + 1) * size] for job in range(jobs)], cores[jobs * size :] if spare else ()


def usable_cores() -> tuple[int, ...]:
    """With the threads of one physical core side by side, so that they fall in one slot."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)

    def place(core: int) -> tuple[int, int]:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        return int(siblings.read_text().replace("-", ",").split(",")[0]) if siblings.exists() else core, core

    return tuple(sorted(cores, key=place))


def visible_gpus() -> tuple[str, ...]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = ask_nvidia("uuid") if listed is None else [name.strip() for name in listed.split(",")]
    return tuple(takewhile(lambda name: name and not name.startswith("-"), names))  # as CUDA reads the list


def ask_nvidia(field: str) -> list[str]:
    """One answer for each of the machine's GPUs; none where there is no working driver."""
    if not shutil.which("nvidia-smi"):
        return []
    done = subprocess.run(["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"], capture_output=True)
    return done.stdout.decode().splitlines() if done.returncode == 0 else []


def _share_gpus(jobs: int, each: int | None) -> list[tuple[str, ...] | None]:
    if each == 0:
        return [()] * jobs
    if each is None and jobs == 1:
        return [None]
    visible = visible_gpus()
    if each is None and not visible:
        return [None] * jobs
    each = each or max(1, len(visible) // jobs)
    if each * jobs > len(visible):
        where = "CUDA_VISIBLE_DEVICES lists" if "CUDA_VISIBLE_DEVICES" in os.environ else "this machine has"
        raise UsageError(
            f"{jobs} job(s) with {each} GPU(s) each need {each * jobs}, and {where} {len(visible)}. "
            "Lower search.jobs or task.gpus; task.gpus = 0 is for a task that uses none."
        )
    return [visible[job * each : (job + 1) * each] for job in range(jobs)]


def _free_ports(wanted: int) -> list[int]:
    with ExitStack() as held:  # all at once, so that they differ
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(wanted)]
