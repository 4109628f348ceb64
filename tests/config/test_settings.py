import math

import pytest

from autoresearch import UsageError
from autoresearch.config.presets import PRESETS
from autoresearch.config.schema import TUNER, Config
from autoresearch.config.settings import parse_setting, preset, read_settings, resolve, revise

TASK = {"task.run": "python train.py", "task.edit": ["train.py"], "task.metric": "acc", "task.goal": "maximize"}


def test_the_defaults():
    config = resolve(TASK)
    assert [(rung.backend, rung.label, rung.seconds) for rung in config.rungs] == [
        ("claude", f"{model}/high", 600) for model in ("haiku", "sonnet", "opus")
    ]
    assert (config.ladder.policy, config.search.keep, config.limits.cost, config.sandbox.enabled) == (
        "progress",
        "evidence",
        10,
        True,
    )


def test_rungs_inherit_from_the_agent_section_and_may_mix_back_ends():
    rungs = [
        {"backend": "tuner"},
        "openrouter:lab/model/low",
        "opus/max",
        {"model": "m", "backend": "api", "timeout": "none"},
    ]
    config = resolve(TASK, {"agent.web": True, "ladder.rungs": rungs})
    tuner, routed, strongest, own = config.rungs
    assert tuner == TUNER and (routed.model, routed.effort, routed.web) == ("openrouter:lab/model", "low", True)
    assert (strongest.seconds, own.seconds, own.backend) == (1200, math.inf, "api")
    assert Config.model_validate_json(config.model_dump_json()).rungs == config.rungs


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_the_plain_loop_and_leaves_the_back_end_alone(name):
    config = resolve(TASK, {"agent.backend": "command", "agent.command": "mine", "search.jobs": 4}, preset(name))
    assert {(rung.backend, rung.command) for rung in config.rungs} == {("command", "mine")}
    assert (config.search.keep, config.search.jobs, config.search.overlap, config.search.final_runs) == (
        "greedy",
        1,
        False,
        0,
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("task.budget=1h30m", 5400),
        ("task.budget=90", 90),
        ("task.checks=true", "true"),
        ("task.run=python train.py --lr=1", "python train.py --lr=1"),
        ("task.edit=src/", ("src/",)),
        ('task.edit=["a", "b"]', ("a", "b")),
        ("limits.cost=none", None),
        ("limits.cost=3", 3),
        ("sandbox.network=true", True),
    ],
)
def test_set_reaches_a_key(text, value):
    key, parsed = parse_setting(text)
    section, name = key.split(".")
    assert getattr(getattr(resolve(TASK, {key: parsed}), section), name) == value


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task.metrics": "a"}, "Did you mean task.metric"),
        ({"task.iterations": 3}, "Did you mean limits.iterations"),
        ({"limit.cost": 3}, "Did you mean limits"),
        ({"task.goal": "max"}, "'maximize' or 'minimize'"),
        ({"task.budget": "soon"}, "not a duration"),
        ({"task.budget": 0}, "greater than 0"),
        ({"task.timeout": math.nan}, "task.timeout"),
        ({"limits.cost": "$5"}, "limits.cost: should be a valid number"),
        ({"limits.cost": math.nan}, "finite"),
        ({"limits.iterations": True}, "integer"),
        ({"task.require": ["small"]}, "not a bound"),
        ({"task.holdout": True}, "needs a `score`"),
        ({"task.metric_pattern": "("}, "regular expression"),
        ({"ladder.rungs": []}, "at least 1"),
        ({"ladder.rungs": [{"modle": "a"}]}, "A rung takes"),
    ],
)
def test_a_mistake_names_its_fix(settings, message):
    with pytest.raises(UsageError, match=message):
        resolve(TASK, settings)


def test_resuming_keeps_the_flags_and_takes_what_changed_in_the_file():
    file = TASK | {"limits.cost": 1, "limits.iterations": 5, "sandbox.network": True}
    config = resolve(file, {"limits.iterations": 7})
    revised = revise(config, file, TASK | {"limits.cost": 2, "limits.iterations": 5}, {"ladder.patience": 9})
    assert (revised.limits.cost, revised.limits.iterations, revised.sandbox.network, revised.ladder.patience) == (
        2,
        7,
        False,
        9,
    )


def test_a_config_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "autoresearch.toml").write_bytes(b'\xef\xbb\xbf[task]\r\nrun = "a"\r\n')
    assert read_settings(tmp_path) == {"task.run": "a"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[task]".encode("utf-16"), "UTF-8"),
        ("run = “a”".encode(), "line 1.*straight quotes"),
        (b"#" * 1_000_001, "limit"),
    ],
    ids=["UTF-16", "curly quotes", "too large"],
)
def test_an_unreadable_config_names_the_cause(tmp_path, content, message):
    (tmp_path / "autoresearch.toml").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_settings(tmp_path)
