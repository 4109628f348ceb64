"""The tools that the claude and api back ends give a model. Both use these, so one check confines both."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from autoresearch.agents.base import Request, ToolResult
from autoresearch.agents.clock import CallClock
from autoresearch.agents.files import ProjectFiles, ToolError
from autoresearch.project.files import real
from autoresearch.project.scope import BLOCK_RULE, respects_blocks

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Read(BaseModel):
    path: str
    line: int = Field(1, ge=1)


class Search(BaseModel):
    text: str = Field(min_length=1)
    path: str = "."


class Change(BaseModel):
    path: str
    old: str = ""
    new: str


class Edit(BaseModel):
    changes: list[Change] = Field(min_length=1)


class Restore(BaseModel):
    iteration: int = Field(ge=0)


class Shell(BaseModel):
    command: str = Field(min_length=1)
    seconds: Seconds | None = None
    exclusive: bool = False


class Trial(BaseModel):
    seconds: Seconds | None = None


class Submit(BaseModel):
    explanation: str = ""


class Tool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    arguments: type[BaseModel]


def _object(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


# Written out, because generated schemas are twice as long and go with every request.
_TEXT, _INTEGER, _NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
_CHANGE = _object(["path", "old", "new"], path=_TEXT, old=_TEXT, new=_TEXT)
READ = Tool(
    "read",
    "Read a file from `line` on, or list a folder. Paths are relative to the project. "
    "Files shown in the prompt are current: do not read them again.",
    _object(["path"], path=_TEXT, line=_INTEGER),
    Read,
)
SEARCH = Tool(
    "search",
    "Find the lines that hold `text` (literal, any letter case) in the project, or under `path`.",
    _object(["text"], text=_TEXT, path=_TEXT),
    Search,
)
EDIT = Tool(
    "edit",
    "Each change replaces the one place in the file where `old` occurs with `new`; an empty `old` writes the whole "
    "file. If any change fails, none is made.",
    _object(["changes"], changes={"type": "array", "items": _CHANGE}),
    Edit,
)
RESTORE = Tool(
    "restore",
    "Merge an earlier iteration's edit into your files, to build on it. Do that before you edit.",
    _object(["iteration"], iteration=_INTEGER),
    Restore,
)
SHELL = Tool(
    "shell",
    "Run a command in your copy of the project, for up to `seconds` (120). Changes to editable files are part of your "
    "edit, so keep scratch files in $TMPDIR. There is no git: $TMPDIR/start has the editable files as they were. You "
    "get 14 kB of output, and nothing stays running. To time code or use a GPU, set `exclusive`: it waits for the "
    "hardware that measures.",
    _object(["command"], command=_TEXT, seconds=_NUMBER, exclusive={"type": "boolean"}),
    Shell,
)
TRIAL = Tool(
    "trial",
    "Build, check, run and score your files as the harness will, and get the metrics and the log. "
    "`seconds` sets a shorter budget. It keeps and discards nothing.",
    _object([], seconds=_NUMBER),
    Trial,
)
SUBMIT = Tool(
    "submit",
    "End the call: the editable files as they stand are your edit. Put your full written answer in `explanation`. "
    "To save a turn, call it in the same reply as your last edits and tests: it holds only if they all succeed.",
    _object(["explanation"], explanation=_TEXT),
    Submit,
)


def tools_for(request: Request) -> list[Tool]:
    edits, rung = bool(request.edit), request.rung
    offered = [
        (READ, True),
        (SEARCH, True),
        (EDIT, edits),
        (RESTORE, request.runs_code),
        (SHELL, request.runs_code and rung.shell),
        (TRIAL, request.runs_code and rung.trial),
        (SUBMIT, edits),
    ]
    return [tool for tool, is_offered in offered if is_offered]


class ToolExecutor:
    """The tools of one call, and what the model has done with them. They run one at a time, in the order asked."""

    def __init__(self, request: Request, clock: CallClock) -> None:
        self.offered = {tool.name: tool for tool in tools_for(request)}
        self.used: Counter[str] = Counter()
        self.explanation: str | None = None  # once it has submitted
        self._request, self._clock, self._files = request, clock, ProjectFiles(request)
        self._succeeded: list[BaseModel] = []  # in this turn
        self._lock = asyncio.Lock()
        self._running: set[asyncio.Task[ToolResult]] = set()

    async def run(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        if name not in self.offered:
            return ToolResult(f"There is no such tool. You have: {', '.join(self.offered)}.", failed=True)
        self.used[name] += 1
        # A task of its own, which `close` can end whichever task has asked for it.
        self._running.add(task := asyncio.create_task(self._run_in_turn(self.offered[name], arguments)))
        text, failed = await asyncio.shield(task)
        self._running.discard(task)
        return ToolResult(self._request.mask(valid_text(text)), failed)

    async def close(self) -> None:
        self.offered = {}
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def end_turn(self, called: Sequence[str]) -> str:
        """Accept a `submit` among the tools that a reply called, or say why not."""
        succeeded, self._succeeded = self._succeeded, []
        submits = [each for each in succeeded if isinstance(each, Submit)]
        # Counted from the names, since the Claude program refuses malformed arguments without telling us.
        acting = [tool for tool in (EDIT, RESTORE, SHELL, TRIAL) if tool.name in self.offered]
        failed = [
            tool.name
            for tool in acting
            if called.count(tool.name) > sum(isinstance(each, tool.arguments) for each in succeeded)
        ]
        if submits and not failed:
            self.explanation = submits[-1].explanation
        return f"Nothing was submitted, since `{failed[0]}` failed in the same reply." if submits and failed else ""

    async def _run_in_turn(self, tool: Tool, arguments: Mapping[str, Any]) -> ToolResult:
        try:
            async with self._lock:
                result = await self._run(asked := tool.arguments.model_validate(arguments))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            return ToolResult(f"Bad arguments. {'; '.join(problems)}", failed=True)
        except (ToolError, ValueError) as error:  # a ValueError is for text that no path or file can hold
            return ToolResult(str(error), failed=True)
        except OSError as error:
            return ToolResult(f"That failed: {error.strerror}.", failed=True)
        self._succeeded += [] if result.failed else [asked]
        return result

    async def _run(self, asked: BaseModel) -> ToolResult:
        harness = self._request.harness
        match asked:
            case Read():
                return ToolResult(await asyncio.to_thread(self._files.read, asked.path, asked.line))
            case Search():
                return ToolResult(await asyncio.to_thread(self._files.search, asked.text, asked.path))
            case Edit():
                if asked not in self._succeeded:  # small models repeat a tool call
                    self._apply(asked)  # not in a thread, which could keep writing after a cancelled call
                return ToolResult("Applied.")
            case Restore() if harness:
                return harness.restore(asked.iteration)
            case Shell() if harness:
                return await harness.shell(asked.command, asked.seconds, asked.exclusive, self._clock)
            case Trial() if harness:
                return await harness.trial(asked.seconds, self._clock)
        return ToolResult("Received.")

    def _check_kept(self, path: Path) -> None:
        harness, folder = self._request.harness, real(self._request.folder)
        if harness and path.is_relative_to(folder) and not harness.keeps(name := str(path.relative_to(folder))):
            raise ToolError(f"Nothing was changed: {name} would be taken for a build product. Choose another path.")

    def _apply(self, edit: Edit) -> None:
        contents: dict[Path, bytes] = {}
        for change in edit.changes:
            path = self._files.writable(change.path)
            if path not in contents:
                if change.old and not path.exists():
                    raise ToolError(f"Nothing was changed: there is no {change.path}. To create it, leave `old` empty.")
                self._check_kept(path)
                contents[path] = path.read_bytes() if path.exists() else b""
            before, contents[path] = contents[path], _changed(contents[path], change)
            if not respects_blocks(before, contents[path]):
                raise ToolError(f"Nothing was changed: {change.path} {BLOCK_RULE}.")
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)


def valid_text(text: str) -> str:
    """Without lone surrogates, which neither a request nor the journal can carry."""
    return text.encode(errors="replace").decode()


def _changed(content: bytes, change: Change) -> bytes:
    """Line ends match in either style, and new lines take the file's own. Every other byte stays as it is."""
    newline = b"\r\n" if 2 * content.count(b"\r\n") > content.count(b"\n") else b"\n"
    new = newline.join(_split(change.new))
    if not change.old:
        return new
    places = list(re.finditer(rb"\r?\n".join(map(re.escape, _split(change.old))), content))
    if len(places) != 1:
        advice = "Include more of the lines around it." if places else "Copy it exactly, with its indentation."
        shown = change.old.strip().partition("\n")[0][:80]
        raise ToolError(f"Nothing was changed: `old` ({shown}) occurs {len(places)} times in {change.path}. {advice}")
    return content[: places[0].start()] + new + content[places[0].end() :]


def _split(text: str) -> list[bytes]:
    return re.split(rb"\r?\n", text.encode())
