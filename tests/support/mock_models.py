"""Scripted stand-ins for the Anthropic, OpenAI and Google APIs, on loopback. No model is behind them.

    with MockModels(edit("train.py", "LR = 0.1", "LR = 0.2"), Answer("Nothing more to try.")) as models:
        subprocess.run([*models.offline, sys.executable, "-m", "autoresearch", "run"], env=models.environment(home))
        assert "train.py" in models.requests[0].text

Each request takes the next step, and the last step repeats. A step may be a function of the request. An `edit` comes
with its `submit`, so a proposal is one step. `models.offline` runs a command where only loopback exists, and is empty
on a system that allows no such namespace; `models.url` answers both inside and outside.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, Self

from support.model_wire import STREAMS, Json, Said
from support.offline import can_isolate, loopback_only

KEY = "dummy-key-for-the-mock"


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[tuple[str, Json], ...] = ()  # (tool, arguments)
    input_tokens: int = 1000
    output_tokens: int = 100
    cut: Literal["stall", "drop"] | None = None  # partway through, go silent or hang up
    stop: str | None = None  # a stop reason of Anthropic's, such as "max_tokens"
    cached: tuple[int, int] = (0, 0)  # more input tokens for Anthropic: read from its cache, and written for an hour


@dataclass(frozen=True)
class Refusal:
    status: int
    type: str = "api_error"
    message: str = "The mock refuses."
    headers: Mapping[str, str] = field(default_factory=dict)
    reason: str = ""  # Google's finer cause


def use(tool: str, **arguments: Any) -> Answer:
    return Answer(calls=((tool, arguments),))


def change(path: str, old: str, new: str) -> Answer:
    """Replace `old` with `new`; with `old` empty, write the whole file."""
    return use("edit", changes=[{"path": path, "old": old, "new": new}])


def submit(explanation: str = "A scripted edit.") -> Answer:
    return use("submit", explanation=explanation)


def together(*answers: Answer) -> Answer:
    return Answer(calls=tuple(call for answer in answers for call in answer.calls))


def edit(path: str, old: str, new: str, explanation: str = "A scripted edit.") -> Answer:
    return together(change(path, old, new), submit(explanation))


@dataclass(frozen=True)
class Seen:
    path: str
    headers: Mapping[str, str]
    body: Json
    size: int  # of the body, in bytes

    @property
    def model(self) -> str:
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def text(self) -> str:
        """Every string in the request."""
        return "\n".join(_strings(self.body))

    @property
    def news(self) -> str:
        """What an Anthropic request says after the model's last reply: the results of its tools."""
        messages = self.body["messages"]
        last = max((index for index, each in enumerate(messages) if each["role"] == "assistant"), default=-1)
        return "\n".join(_strings(messages[last + 1 :]))

    @property
    def tools(self) -> dict[str, str]:
        """The tools on offer: from each one's plain name to its name on the wire."""
        tools = [each for tool in self.body.get("tools", ()) for each in tool.get("functionDeclarations", [tool])]
        names = [tool.get("function", tool).get("name") or tool.get("type") or next(iter(tool)) for tool in tools]
        return {name.rpartition("__")[2]: name for name in names}


Step = Answer | Refusal | Callable[[Seen], Answer | Refusal]


class MockModels:
    def __init__(self, *steps: Step) -> None:
        self.steps = list(steps)
        self.requests: list[Seen] = []
        self.offline: list[str] = []
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            port = listener.getsockname()[1]
            self.url = f"http://127.0.0.1:{port}"
            self._serve(listener, stack)
            if can_isolate():
                self.offline, listener = stack.enter_context(loopback_only(port))
                self._serve(listener, stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._stack.close()

    def environment(self, home: Path) -> dict[str, str]:
        """A whole environment with nothing of this machine's: a scratch home, dummy keys, and every API here."""
        home.mkdir(parents=True, exist_ok=True)
        return {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY"), KEY),
        }

    def next_step(self, seen: Seen) -> Answer | Refusal:
        with self._lock:
            self.requests.append(seen)
            step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        return step(seen) if callable(step) else step

    def _serve(self, listener: socket.socket, stack: ExitStack) -> None:
        server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.models = listener, self
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients are killed and cancelled on purpose
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0]
        stream = next((stream for end, stream in STREAMS.items() if path.endswith(end)), None)
        if not stream:
            return self._refuse(Refusal(404, "not_found_error"))
        seen = Seen(path, {name.lower(): value for name, value in self.headers.items()}, json.loads(body), len(body))
        step = self.server.models.next_step(seen)
        if isinstance(step, Refusal):
            return self._refuse(step)
        calls = [(seen.tools.get(name, name), arguments) for name, arguments in step.calls]
        said = Said(seen.model, step.text, calls, step.input_tokens, step.output_tokens, step.stop, step.cached)
        events = list(stream(said))
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events[:3] if step.cut else events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self._chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
        if step.cut == "stall":
            self.server.models.closing.wait()
        if not step.cut:
            self._chunk(b"")

    def _refuse(self, refusal: Refusal) -> None:
        error = {"type": refusal.type, "code": refusal.type, "message": refusal.message}
        if "GenerateContent" in self.path:
            error = {"code": refusal.status, "status": refusal.type, "message": refusal.message}
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": refusal.reason}]
        body = json.dumps({"type": "error", "error": error}).encode()
        headers = {"content-type": "application/json", "content-length": str(len(body))}
        self._begin(refusal.status, {**headers, **refusal.headers})
        self.wfile.write(body)

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_: object) -> None:
        pass


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _strings(each)]
    return [value] if isinstance(value, str) else []
