"""Runs commands under a policy, by the best mechanism that works on this machine."""

import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path

from autoresearch.config.schema import SandboxSettings
from autoresearch.errors import CannotConfine, Fault
from autoresearch.masking import Masker
from autoresearch.sandbox import bubblewrap, nono
from autoresearch.sandbox.access import AccessRules
from autoresearch.sandbox.home import make_private_home
from autoresearch.sandbox.launch import Launch
from autoresearch.sandbox.launcher import Launcher
from autoresearch.sandbox.policy import STREAMS, Command, Exit, OnOutput, Policy, Sandbox, Stream
from autoresearch.sandbox.toolchains import Toolchains

_STARTUP = str(Path(__file__).parent / "startup")
_PACKAGE = str(Path(__file__).parent.parent)


async def open_sandbox(settings: SandboxSettings, scratch: Path, masker: Masker | None = None) -> Sandbox:
    """The first mechanism that really confines a command here. Never falls back to none."""
    masker = masker or Masker()
    scratch.mkdir(parents=True, exist_ok=True)
    if not settings.enabled:
        return Unconfined(scratch, masker)
    refusals = []
    for mechanism in Bubblewrap, Nono:
        if settings.mechanism in ("auto", mechanism.name):
            sandbox = mechanism(scratch, masker)
            refusal = await _try_out(sandbox, scratch)
            if refusal is None:
                return sandbox
            await sandbox.close()
            refusals.append(f"{mechanism.name}: {refusal}")
    raise CannotConfine(
        f"Commands cannot be confined on this system ({'; '.join(refusals)}). "
        "To run model-written code with your own rights, set sandbox.enabled = false."
    )


async def _try_out(sandbox: Sandbox, scratch: Path) -> str | None:
    """Why the mechanism does not work here, if it does not."""
    output = bytearray()
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        copy, project = Path(folder, "copy"), Path(folder, "project")
        copy.mkdir()
        project.mkdir()
        (project / "private").touch()
        command = Command(("/bin/sh", "-c", '! true < "$0"', str(project / "private")), {}, timeout=60)
        try:
            ended = await sandbox.run(command, Policy(copy, project, copy), lambda _, chunk: output.extend(chunk))
        except Fault as fault:
            return str(fault)
    return (output.decode(errors="replace").strip() or "it hid nothing") if ended.status else None


class _Supervised(ABC):
    """What all mechanisms share. They differ in how a command and its policy become a launch."""

    name: str
    _preload: tuple[str, ...] = ()

    def __init__(self, scratch: Path, masker: Masker) -> None:
        self._scratch, self._masker = scratch, masker
        self._launcher = Launcher(scratch, self._preload)
        self._toolchains = Toolchains()

    def input_root(self, project: Path) -> Path:
        return project

    async def run(self, command: Command, policy: Policy, on_output: OnOutput) -> Exit:
        """Secrets are masked in the output, which is how they would reach a log, a prompt or the terminal."""
        masks = {stream: self._masker.stream() for stream in STREAMS}

        def pass_on(stream: Stream, piece: bytes) -> None:
            if masked := masks[stream](piece):
                on_output(stream, masked)

        ended = await self._run(command, policy, pass_on)
        for stream in STREAMS:
            pass_on(stream, b"")
        return ended

    async def _run(self, command: Command, policy: Policy, on_output: OnOutput) -> Exit:
        with ExitStack() as cleanup:
            launch = self._prepare(command, policy, cleanup)
            if not policy.trusted:  # in an agent's copy, a new link would count as part of its edit
                self._link_granted(policy)
            if isinstance(command.stdin, int):
                return await self._launcher.launch(launch, command.stdin, command.stdout, on_output)
            with tempfile.TemporaryFile(dir=policy.temp) if command.stdin else Path(os.devnull).open("r+b") as stdin:
                stdin.write(command.stdin)
                stdin.seek(0)
                return await self._launcher.launch(launch, stdin.fileno(), command.stdout, on_output)

    async def close(self) -> None:
        await self._launcher.close()

    @abstractmethod
    def _prepare(self, command: Command, policy: Policy, cleanup: ExitStack) -> Launch: ...

    def _link_granted(self, policy: Policy) -> None:
        """Link into the copy, like an input, each granted path of the project that the copy lacks, such as `.env`."""
        for path in (*policy.read, *policy.write):
            if str(path).startswith(f"{policy.project}/") and path.exists():
                place = path.relative_to(policy.project)
                link = policy.copy / place
                if os.path.realpath(link) != str(policy.copy.resolve() / place):
                    continue  # its path passes through a link, which a task may have made
                with suppress(OSError):
                    link.rmdir()  # an output folder, which starts empty
                with suppress(FileExistsError, NotADirectoryError, PermissionError):
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(self.input_root(policy.project) / place)

    def _confined(self, command: Command, policy: Policy, *needed: str) -> tuple[Launch, AccessRules]:
        launch = _launch(command, policy)
        if policy.trusted:
            # Evaluations also load files of this package: the start-up hook and the scorer's helper.
            toolchains = self._toolchains.needed(policy.task_commands, command.env, policy) | {_PACKAGE}
            return launch, AccessRules(policy, toolchains, self._scratch)
        toolchains = self._toolchains.needed(policy.task_commands or command.argv, command.env, policy) | set(needed)
        home = policy.temp / "home"
        make_private_home(home, [*toolchains, *map(str, policy.read)], {*map(str, policy.write)}, policy.missing)
        return launch.setting(HOME=str(home)), AccessRules(policy, toolchains, self._scratch)


class Unconfined(_Supervised):
    """Enforces no policy, but still ends every process that a command starts."""

    name = "off"

    def _prepare(self, command: Command, policy: Policy, cleanup: ExitStack) -> Launch:
        return _redirect_imports(_launch(command, policy), policy)


class Bubblewrap(_Supervised):
    name = "bubblewrap"

    def input_root(self, project: Path) -> Path:
        return self._scratch / "inputs"  # exists only inside

    def _prepare(self, command: Command, policy: Policy, cleanup: ExitStack) -> Launch:
        program = shutil.which("bwrap")
        if program is None:
            raise Fault("the bwrap program is not installed")
        launch, allowed = self._confined(command, policy)
        return bubblewrap.wrap(launch, policy, allowed, program, self.input_root(policy.project))


class Nono(_Supervised):
    name = "nono"
    _preload = ("nono_py",)

    def _prepare(self, command: Command, policy: Policy, cleanup: ExitStack) -> Launch:
        launch, allowed = self._confined(command, policy, _STARTUP)
        launch = launch.setting(TMPDIR=str(policy.temp))  # not even a trusted program can make a file in /tmp itself
        if policy.trusted:
            launch = launch.setting(
                HOME=str(cleanup.enter_context(nono.writable_home(policy.temp / "home", allowed.rules)))
            )
        return _redirect_imports(launch, policy)._replace(grants=nono.grants(policy, allowed))


def _launch(command: Command, policy: Policy) -> Launch:
    env = {**command.env, "PWD": str(policy.copy)}
    return Launch(
        command.argv, env, str(policy.copy), command.timeout, command.cores, command.background, command.measure
    )


def _redirect_imports(launch: Launch, policy: Policy) -> Launch:
    """Without this, a project installed with `pip install -e .` would run its unedited code."""
    return launch.setting(
        PYTHONPATH=os.pathsep.join(filter(None, [_STARTUP, launch.env.get("PYTHONPATH")])),
        AUTORESEARCH_PROJECT=os.path.realpath(policy.project),
        AUTORESEARCH_COPY=os.path.realpath(policy.copy),
    )
