"""A stand-in for a user's coding agent, for the command back end: it does whatever the mock model says, unchecked."""

import json
import os
import sys
import urllib.request
from pathlib import Path


def ask(messages: list[str]) -> tuple[str, list[dict]]:
    body = json.dumps({"model": os.environ["AUTORESEARCH_MODEL"], "messages": messages}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as stream:
        deltas = [json.loads(line[5:])["choices"][0]["delta"] for line in stream if line.strip()]
    calls = [call["function"] for delta in deltas for call in delta.get("tool_calls", ())]
    return "".join(delta.get("content", "") for delta in deltas), calls


def main() -> None:
    messages = [sys.stdin.buffer.read().decode()]
    while True:
        text, calls = ask(messages)
        if not calls:
            return print(text)
        arguments = json.loads(calls[0]["arguments"])
        try:
            if calls[0]["name"] == "read":
                messages.append(Path(arguments["path"]).read_text())
                continue
            for change in arguments["changes"]:
                path, old, new = Path(change["path"]), change["old"].encode(), change["new"].encode()
                path.write_bytes(path.read_bytes().replace(old, new) if old else new)
            return print(json.loads(calls[-1]["arguments"])["explanation"])
        except OSError as error:
            messages.append(str(error))


if __name__ == "__main__":
    main()
    print('{"cost_usd": 0.01}')
