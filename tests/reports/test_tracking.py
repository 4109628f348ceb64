"""Against MLflow's own SQLite store."""

import os
import socket
from unittest import mock

import pytest

from autoresearch.journal import events as ev
from autoresearch.reports.exports.mlflow import EXPERIMENT, MlflowLog
from support.journals import short_run


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, MLFLOW_DISABLE_TELEMETRY="true"):
        yield


def test_a_resumed_run_is_one_mlflow_run_with_each_value_once(tmp_path):
    from mlflow import MlflowClient

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    story = short_run(listener=MlflowLog(uri), task={"metric": "acc@1"}).end("stopped")
    story.listener = None  # as if a kill had lost this one
    story.iterate("discard", 0.9)
    story.listener = MlflowLog(uri)
    story.tell(ev.Resumed, config=story.state.config, sandbox="bubblewrap")
    story.iterate("keep", 0.95).end(value=0.94)

    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name(EXPERIMENT).experiment_id])
    assert (run.info.run_name, run.info.status, run.data.params["goal"]) == ("jan02", "FINISHED", "maximize")
    assert {"baseline": 0.8, "best": 0.95, "final_value": 0.94}.items() <= run.data.metrics.items()
    history = sorted((each.step, each.value) for each in client.get_metric_history(run.info.run_id, "acc_1"))
    assert history == [(0, 0.85), (1, 0.84), (3, 0.93), (4, 0.9), (5, 0.95)]


def test_a_server_that_is_down_is_one_warning(caplog):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["no_proxy"] = "127.0.0.1"
        log = MlflowLog(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        story = short_run(listener=log).end(value=0.9)
    log._sender.shutdown()
    assert story.state.status == "finished"
    assert caplog.text.count("Cannot log to MLflow") == 1


def test_telemetry_is_off():
    del os.environ["MLFLOW_DISABLE_TELEMETRY"]
    MlflowLog("unused")
    from mlflow.telemetry.utils import is_telemetry_disabled

    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert is_telemetry_disabled()


def test_figures_are_sent_when_the_store_is_back(tmp_path):
    (blocked := tmp_path / "store").touch()
    story = short_run(listener=MlflowLog(str(blocked / "mlruns"))).end("stopped")
    blocked.unlink()
    story.end(value=0.9)
    (values,) = blocked.rglob("val_accuracy")
    assert [line.split()[1] for line in values.read_text().splitlines()] == ["0.85", "0.84", "0.93"]
