"""`ui`: the project's runs as live pages. It listens on loopback, and writes nothing."""

import contextlib
import re
import secrets
from functools import lru_cache
from hashlib import sha256
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import ThreadingMixIn
from urllib.parse import quote, unquote

from autoresearch.errors import AutoresearchError, UsageError
from autoresearch.journal.file import has_writer
from autoresearch.journal.folder import RunFolder
from autoresearch.journal.state import RunState
from autoresearch.reports.detail import RunFiles
from autoresearch.reports.headline import effort, headline
from autoresearch.reports.web.pages import iteration_fragment, render_page, run_page
from autoresearch.text import one_line

# Any other host name means DNS rebinding by another site. The port may differ from ours, as through an ssh tunnel.
_OUR_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_ROUTE = re.compile(r"/runs/([^/]+)(?:/iterations/(\d{1,9}))?")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Stamp = tuple[int, int, bool]


def serve(project: Path, port: int, run: RunFolder | None) -> None:
    with RunsServer(project, port, run) as server:
        print(f"The runs are at {server.address}  (Ctrl-C to end)", flush=True)
        server.serve_forever()


class RunsServer(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, project: Path, port: int, run: RunFolder | None = None) -> None:
        self._project, self._run = project, run
        self.token = secrets.token_urlsafe(24)  # other users of this machine can reach its loopback too
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on port {port} ({error}). Pick another with --port.") from None

    @property
    def address(self) -> str:
        page = f"runs/{quote(self._run.path.name)}" if self._run else ""
        return f"http://127.0.0.1:{self.server_port}/{page}?token={self.token}"

    def runs(self) -> dict[str, RunFolder]:
        """By name, the latest first. A path from a request is only ever looked up here."""
        folders = [*reversed(RunFolder.all(self._project)), *filter(None, [self._run])]
        return {folder.path.name: folder for folder in folders}


def _stamp(folder: RunFolder) -> Stamp:
    """A value that changes whenever the journal does, or its writer dies."""
    alive, journal = has_writer(folder.journal), folder.journal.stat()
    return journal.st_size, journal.st_mtime_ns, alive


@lru_cache(maxsize=4)
def _state(folder: RunFolder, stamp: Stamp) -> RunState:
    return folder.load()


@lru_cache(maxsize=1024)
def _listing(folder: RunFolder, stamp: Stamp) -> dict[str, str]:
    name = {"name": one_line(folder.path.name), "address": f"/runs/{quote(folder.path.name)}"}
    try:
        state = _state(folder, stamp)
    except AutoresearchError as error:
        return name | {"status": "unreadable", "result": one_line(str(error), 400), "effort": ""}
    return name | {"status": state.status, "result": str(headline(state)).replace("->", "→"), "effort": effort(state)}


class _Handler(BaseHTTPRequestHandler):
    server: RunsServer

    def do_GET(self) -> None:
        if not _OUR_HOST.fullmatch(self.headers.get("Host", "")):
            return self._reply(HTTPStatus.FORBIDDEN, "This server answers only to localhost and 127.0.0.1.")
        if not self._has_token():
            return self._reply(HTTPStatus.FORBIDDEN, "Open the address that `autoresearch ui` printed, with its token.")
        try:
            self._route(self.path.partition("?")[0])
        except AutoresearchError as error:
            self._reply(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except FileNotFoundError:
            self._reply(HTTPStatus.NOT_FOUND, "The run has been deleted.")

    def _has_token(self) -> bool:
        """In the address, or in the cookie that the first page left."""
        given = re.findall(
            r"(?:[?&]token|\bautoresearch-\d+)=([\w-]+)", f"{self.path} {self.headers.get('Cookie')}", re.ASCII
        )
        return any(secrets.compare_digest(each, self.server.token) for each in given)

    def _route(self, path: str) -> None:
        runs, route = self.server.runs(), _ROUTE.fullmatch(path)
        folder = runs.get(unquote(route[1])) if route else None
        if not folder and path != "/":
            return self._reply(HTTPStatus.NOT_FOUND, "There is no such page or run.")
        stamps = {each: _stamp(each) for each in ([folder] if folder else runs.values())}
        tag = f'"{sha256(repr(stamps).encode()).hexdigest()[:20]}"'
        if self.headers.get("If-None-Match") == tag:
            return self._reply(HTTPStatus.NOT_MODIFIED, "", tag)
        if not folder or not route:
            listings = [_listing(each, stamp) for each, stamp in stamps.items()]
            return self._reply(HTTPStatus.OK, render_page("runs.html", live=True, runs=listings), tag)
        run = RunFiles(folder, _state(folder, stamps[folder]))
        if route[2] is None:
            return self._reply(HTTPStatus.OK, run_page(run, live=True), tag)
        if int(route[2]) >= len(run.state.iterations):
            return self._reply(HTTPStatus.NOT_FOUND, "There is no such iteration.")
        self._reply(HTTPStatus.OK, iteration_fragment(run, run.state.iterations[int(route[2])]), tag)

    def _reply(self, status: HTTPStatus, text: str, tag: str | None = None) -> None:
        body, kind = text.encode(errors="replace"), "html" if status == HTTPStatus.OK else "plain"
        headers = _HEADERS | {"Content-Type": f"text/{kind}; charset=utf-8", "Content-Length": str(len(body))}
        if status == HTTPStatus.OK:  # named for the port, since a browser shares cookies among a host's ports
            cookie = f"autoresearch-{self.server.server_port}={self.server.token}"
            headers["Set-Cookie"] = f"{cookie}; Path=/; HttpOnly; SameSite=Strict"
        with contextlib.suppress(ConnectionError):  # the reader closed the tab
            self.send_response(status)
            for name, value in (headers | ({"ETag": tag} if tag else {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A live page asks every second, which would flood the terminal."""
