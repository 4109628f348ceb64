"""One serial ShinkaEvolve run against a mock model that answers at once. `overhead` starts it, with no network."""

import itertools
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from shinka.core import EvolutionConfig, ShinkaEvolveRunner
from shinka.database import DatabaseConfig
from shinka.launch import LocalJobConfig

PROGRAM = "# EVOLVE-BLOCK-START\nVALUE = {}\n# EVOLVE-BLOCK-END\n"
EVALUATOR = """import json, os, sys
program, results = sys.argv[2], sys.argv[4]
names = {}
exec(open(program).read(), names)
os.makedirs(results, exist_ok=True)
json.dump({"combined_score": names["VALUE"] * 7919 % 101}, open(results + "/metrics.json", "w"))
json.dump({"correct": True, "error": None}, open(results + "/correct.json", "w"))
"""
values = itertools.count(1)


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        code = PROGRAM.format(next(values))
        text = f"<NAME>edit</NAME><DESCRIPTION>An edit.</DESCRIPTION><CODE>\n```python\n{code}```\n</CODE>"
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body)


listener = socket.socket(fileno=int(sys.argv[1]))
server = ThreadingHTTPServer(listener.getsockname(), Model, bind_and_activate=False)
server.socket = listener
threading.Thread(target=server.serve_forever, daemon=True).start()

Path("initial.py").write_text(PROGRAM.format(0))
Path("evaluate.py").write_text(EVALUATOR)
evolution = EvolutionConfig(
    num_generations=int(sys.argv[2]),
    llm_models=[f"local/mock@http://127.0.0.1:{listener.getsockname()[1]}/v1"],
    llm_dynamic_selection=None,
    patch_types=["full"],
    patch_type_probs=[1.0],
    embedding_model=None,
    meta_rec_interval=None,
    results_dir="results",
)
ShinkaEvolveRunner(
    evolution, LocalJobConfig(), DatabaseConfig(), verbose=False, max_evaluation_jobs=1, max_proposal_jobs=1
).run()
