"""The tools that the claude and api back ends give a model. Both use these, so one check confines both."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from autoresearch.agents.base import Request
from autoresearch.agents.files import ProjectFiles, ToolError

MAX_TURNS = 30  # replies in one call; a model that needs more is stuck in a loop
MAX_ANSWER_CHARS = 32_000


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
    explanation: str = ""
    changes: list[Change] = Field(min_length=1)


class Tool(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]


def _object(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


# Written out, because generated schemas are twice as long and go with every request.
_TEXT = {"type": "string"}
_CHANGE = _object(["path", "old", "new"], path=_TEXT, old=_TEXT, new=_TEXT)
READ = Tool(
    "read",
    "Read a file from `line` on, or list a folder. Paths are relative to the project. "
    "Files shown in the prompt are current: do not read them again.",
    _object(["path"], path=_TEXT, line={"type": "integer"}),
)
SEARCH = Tool(
    "search",
    "Find the lines that hold `text` (literal, any letter case) in the project, or under `path`.",
    _object(["text"], text=_TEXT, path=_TEXT),
)
EDIT = Tool(
    "edit",
    "Make your whole edit, in one call: once it applies, you are done and get no further turn. Put your full "
    "written answer in `explanation`. Each change replaces the one place in the file where `old` occurs with `new`; "
    "an empty `old` writes the whole file. If any change fails, none is made.",
    _object(["explanation", "changes"], explanation=_TEXT, changes={"type": "array", "items": _CHANGE}),
)


class Result(NamedTuple):
    text: str
    failed: bool = False


class ToolExecutor:
    """The tools of one call, and what the model has done with them."""

    def __init__(self, request: Request) -> None:
        self.tools = (READ, SEARCH, EDIT) if request.edit else (READ, SEARCH)
        self.used: Counter[str] = Counter()
        self._files = ProjectFiles(request)
        self._applied: list[Edit] = []
        self._turns = 0
        self._edits_this_turn = 0

    async def run(self, name: str, arguments: Mapping[str, Any]) -> Result:
        names = [tool.name for tool in self.tools]
        if name not in names:
            return Result(f"There is no such tool. You have: {', '.join(names)}.", failed=True)
        self.used[name] += 1
        try:
            return Result(valid_text(await self._run(name, arguments)))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            return Result(f"Bad arguments. {'; '.join(problems)}", failed=True)
        except (ToolError, ValueError) as error:  # a ValueError is for text that no path or file can hold
            return Result(valid_text(str(error)), failed=True)
        except OSError as error:
            return Result(f"That failed: {error.strerror}.", failed=True)

    def end_turn(self, called: Sequence[str]) -> bool:
        """Whether the call is over, after a reply that called these tools. It ends once the edits apply."""
        applied, self._edits_this_turn = self._edits_this_turn, 0
        self._turns += 1
        return 0 < applied == called.count(EDIT.name) or self._turns >= MAX_TURNS

    def answer(self, last_text: str) -> str:
        """The model's written answer, given the text of its last reply."""
        parts = dict.fromkeys(part.strip() for part in (last_text, *(edit.explanation for edit in self._applied)))
        return valid_text("\n\n".join(parts).strip()[-MAX_ANSWER_CHARS:])

    async def _run(self, name: str, arguments: Mapping[str, Any]) -> str:
        if name == READ.name:
            read = Read.model_validate(arguments)
            return await asyncio.to_thread(self._files.read, read.path, read.line)
        if name == SEARCH.name:
            search = Search.model_validate(arguments)
            return await asyncio.to_thread(self._files.search, search.text, search.path)
        edit = Edit.model_validate(arguments)
        if edit not in self._applied:  # small models repeat a tool call
            self._apply(edit)  # not in a thread, which could keep writing after a cancelled call
        self._edits_this_turn += 1
        return "Applied."

    def _apply(self, edit: Edit) -> None:
        contents: dict[Path, bytes] = {}
        for change in edit.changes:
            path = self._files.writable(change.path)
            if path not in contents:
                if change.old and not path.exists():
                    raise ToolError(f"Nothing was changed: there is no {change.path}. To create it, leave `old` empty.")
                contents[path] = path.read_bytes() if path.exists() else b""
            contents[path] = _changed(contents[path], change)
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
        self._applied.append(edit)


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
