"""A user's project with a scripted agent, driven through the real command line."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import tomli_w

import autoresearch

# What a test leaves on is then the only thing that can explain what it sees.
PLAIN = {"keep": "greedy", "overlap": False, "final_runs": 0, "repairs": 0, "postmortem": False, "tune": False}
ENDING_SIGNALS = {signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM}


def scoring(value):
    """An agent's shell line that makes the task print this value."""
    return f'echo "echo score: {value}" > task.sh'


def by_iteration(*lines):
    """An agent that runs one of these shell lines for each iteration's proposal."""
    cases = "".join(f"propose.{number}) {line};;\n" for number, line in enumerate(lines))
    return f"case $ROLE.$N in\n{cases}esac"


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def signals_are_muted():
    """`nohup` and a shell's `&` start a program with some of them ignored, and its children inherit that."""
    ignored = {number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_IGN}
    return bool(ignored or ENDING_SIGNALS & signal.pthread_sigmask(signal.SIG_BLOCK, ()))


def restore_signals():
    """The `preexec_fn` of a child that a test will signal."""
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)


class Project:
    """`task.sh` is the editable task. The agent is shell code that sees $ROLE, $N (the iteration) and $OUTSIDE."""

    def __init__(self, root):
        self.root = Path(root)
        self.path, self.outside, self.temp = self.root / "project", self.root / "outside", self.root / "tmp"
        for folder in (self.path, self.outside / "calls", self.root / "home", self.temp):
            folder.mkdir(parents=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.temp),
            "LANG": "C.UTF-8",
        }
        self.write("task.sh", "echo score: 0\n")
        self.agent(scoring("$((N + 1))"))
        self.configure()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def agent(self, script, cost=0.01):
        (self.outside / "agent.sh").write_text(
            f"ROLE=$AUTORESEARCH_ROLE N=$AUTORESEARCH_ITERATION OUTSIDE='{self.outside}'\n"
            'cat > "$OUTSIDE/calls/$(date +%s%N).$ROLE.$N"\n'
            f'{script}\necho "Words of $ROLE $N."\n' + ("" if cost is None else f"echo '{{\"cost_usd\": {cost}}}'\n")
        )

    def configure(self, **sections):
        config = {
            "task": {"run": "sh task.sh", "edit": ["task.sh"], "metric": "score", "goal": "maximize"},
            "agent": {"backend": "command", "command": f"sh '{self.outside / 'agent.sh'}'"},
            "search": dict(PLAIN),
            "limits": {"iterations": 3},
        }
        for name, keys in sections.items():
            config[name] = {} if keys is None else {**config.get(name, {}), **keys}
        self.write("autoresearch.toml", tomli_w.dumps(config))

    def spawn(self, *arguments, prefix=(), **options):
        if signals_are_muted():  # only then, since it makes the start slower and benchmarks time it
            options.setdefault("preexec_fn", restore_signals)
        return subprocess.Popen(
            [*prefix, sys.executable, "-m", "autoresearch", *map(str, arguments)],
            cwd=self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
            | options,
        )

    def cli(self, *arguments, status=0, **options):
        return finish(self.spawn(*arguments, **options), status)

    def load(self, run=None):
        return autoresearch.load(run, project=self.path)

    def report(self, run=None):
        return self.load(run).summary()

    def outcomes(self, run=None):
        return [iteration["outcome"] for iteration in self.report(run)["iterations"]]

    def events(self, kind):
        """The events of this type so far, in the project's runs."""
        lines = [
            line
            for path in self.path.glob(".autoresearch/runs/*/journal.jsonl")
            for line in path.read_bytes().split(b"\n")[:-1]
        ]
        return [event for event in map(json.loads, lines) if event["type"] == kind]

    def prompts(self, pattern="propose.*"):
        return [path.read_text() for path in sorted((self.outside / "calls").glob(f"*.{pattern}"))]

    def files(self):
        """Every byte and mode that is the user's."""
        paths = (path for path in self.path.rglob("*") if ".autoresearch" not in path.parts and path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mode) for path in paths}

    def processes(self):
        """Live processes that belong to this project's runs."""
        found = []
        for process in psutil.process_iter(["environ", "status", "cmdline"]):
            mentions = [*(process.info["environ"] or {}).values(), *(process.info["cmdline"] or ())]
            ours = any(f"{self.root}/" in text for text in mentions)
            if ours and process.info["status"] != psutil.STATUS_ZOMBIE and process.pid != os.getpid():
                found.append(process)
        return found

    def scratch(self):
        return list(self.temp.glob("autoresearch-*/*"))


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == status, f"exit status {process.returncode}:\n{output}"
    assert "Traceback" not in output or "autoresearch/cli" not in output, output
    return output
