import tomllib

import pytest

from autoresearch.config.settings import read_brief, read_settings, resolve
from autoresearch.errors import UsageError
from autoresearch.onboarding import defaults
from autoresearch.onboarding.init import init_project
from autoresearch.project.paths import matcher

FLAGS = {"run": "python go.py", "edit": ["go.py"], "metric": "loss", "goal": "minimize"}


def configured(folder, given=None, ask=None):
    init_project(folder, given or {}, ask)
    return resolve(read_settings(folder))


def accept(question, default):
    return default


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def essentials(task):
    return task.run, task.edit, task.metric, task.goal


def test_flags_alone_make_a_config(tmp_path):
    assert essentials(configured(tmp_path, FLAGS).task) == ("python go.py", ("go.py",), "loss", "minimize")
    assert [path.name for path in tmp_path.iterdir()] == ["autoresearch.toml"]


def test_awkward_values_come_back_unchanged(tmp_path):
    run = "python \"a b.py\" --re '\\d+' # é\n[agent]\x1b"
    task = configured(tmp_path, {"run": run, "edit": 'a"b.py, src/', "metric": "val/acc", "goal": "MAX"}).task
    assert essentials(task) == (run, ('a"b.py', "src/"), "val/acc", "maximize")


def test_every_suggestion_in_the_config_is_a_real_setting(tmp_path):
    (config,) = init_project(tmp_path, FLAGS, None)
    lines = [line.removeprefix("# ") for line in config.read_text().splitlines()[1:]]
    assert resolve(tomllib.loads("\n".join(lines))).task.checks == "pytest -q"


def test_without_a_terminal_the_missing_flags_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"pass --command, --edit, --metric, --goal\."):
        init_project(tmp_path, {}, None)
    with pytest.raises(UsageError, match=r"pass --edit, --goal\."):
        init_project(tmp_path, {"run": "make", "metric": "ns"}, None)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("bad", [{"goal": "best"}, {"edit": " , "}, {"run": " "}, {"run": "caf\udce9"}])
def test_a_bad_answer_writes_nothing(tmp_path, bad):
    with pytest.raises(UsageError, match=f"task.{next(iter(bad))}"):
        init_project(tmp_path, FLAGS | bad, None)
    assert not any(tmp_path.iterdir())


def test_a_missing_folder_is_a_mistake(tmp_path):
    with pytest.raises(UsageError, match="not a folder"):
        init_project(tmp_path / "typo", FLAGS, None)


def test_an_existing_config_is_refused_before_any_question(tmp_path):
    (tmp_path / "autoresearch.toml").write_text("mine")
    with pytest.raises(UsageError, match=r"would replace .*autoresearch\.toml"):
        init_project(tmp_path, {}, lambda *_: pytest.fail("asked"))
    assert (tmp_path / "autoresearch.toml").read_text() == "mine"


def test_the_defaults_offered_fit_a_hydra_project(project):
    task = configured(project("hydra"), ask=accept).task
    assert task.run.endswith(" train.py")
    assert essentials(task)[1:] == (("train.py", "conf/**/*.yaml"), "val_loss", "minimize")


def test_the_defaults_offered_fit_a_c_project(project):
    task = configured(project("c-library"), {"goal": "min"}, accept).task
    assert (task.run, task.metric) == ("make bench", "divisions")
    assert {"*.c", "*.h", "!bench*"} <= set(task.edit)


def test_the_projects_own_environment_is_offered(project):
    folder = project("hydra")
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/python").touch()
    assert configured(folder, ask=accept).task.run == ".venv/bin/python train.py"


@pytest.mark.parametrize(
    ("metric", "goal"),
    [
        ("val_bpb", "minimize"),
        ("val/Acc", "maximize"),
        ("total_µs", "minimize"),
        ("error_score", "maximize"),
        ("tokens_per_ms", "maximize"),
        ("ms_per_token", "minimize"),
        ("glossary", None),
    ],
)
def test_a_goal_is_guessed_from_whole_words(metric, goal):
    assert defaults.goal(metric) == goal


def test_karpathy_layout(project):
    config = configured(project("karpathy"))
    assert essentials(config.task)[1:] == (("train.py",), "val_bpb", "minimize")
    assert (config.task.curve, config.task.budget, config.task.timeout) == ("loss", 2, 302)
    assert config.task.setup.endswith(" prepare.py")
    assert config.sandbox.read == ("~/.cache/autoresearch",)


def test_a_karpathy_fork_with_its_own_metric_budget_and_cache(project):
    folder = project("karpathy")
    replace(folder / "train.py", "val_bpb:", "val_accuracy:")
    replace(folder / "prepare.py", '"autoresearch"', '"my-fork"')
    replace(folder / "prepare.py", "TIME_BUDGET = 2", "TIME_BUDGET = 3610")
    config = configured(folder)
    assert (config.task.metric, config.task.goal, config.task.budget) == ("val_accuracy", "maximize", 3610)
    assert config.sandbox.read == ("~/.cache/my-fork",)


def test_flags_override_a_layout(project):
    task = configured(project("karpathy"), {"run": "./go", "metric": "accuracy"}).task
    assert essentials(task) == ("./go", ("train.py",), "accuracy", "maximize")


def test_pi_layout_follows_the_logs_last_config(project):
    task = configured(project("pi")).task
    edit = ("src/page.html", "!src/licence.txt", "!.auto/measure.sh", "!.auto/checks.sh")
    assert essentials(task) == ("bash .auto/measure.sh", edit, "page_bytes", "minimize")
    assert (task.checks, task.brief) == ("bash .auto/checks.sh", ".auto/prompt.md")


def test_older_pi_layout_saved_on_windows_with_no_log(project):
    folder = project("pi")
    (folder / ".auto/measure.sh").rename(folder / "autoresearch.sh")
    prompt = (folder / ".auto/prompt.md").read_text().replace("lower", "Higher").partition("\n\n## Off")[0]
    (folder / "autoresearch.md").write_text(prompt, encoding="utf-8-sig", newline="\r\n")
    task = configured(folder).task
    edit = ("src/page.html", "!autoresearch.sh")
    assert essentials(task) == ("bash autoresearch.sh", edit, "page_bytes", "maximize")
    assert (task.checks, task.brief) == (None, "autoresearch.md")


@pytest.mark.parametrize(
    ("line", "patterns"),
    [
        ("- src/page.html: the page", ("src/page.html",)),
        ("1. `./src/page.html` and `src/gone.css` (see `src/licence.txt`)", ("src/page.html",)),
        ("**Pages:** these\n- **src/page.html** (the page)", ("src/page.html",)),
        ("* **`src/*.html`** - pages", ("src/*.html",)),
        ("| `src/` | everything, unlike `.auto/` |", ("src/",)),
    ],
)
def test_pi_scope_as_people_write_it(project, line, patterns):
    folder = project("pi")
    (folder / ".auto/prompt.md").write_text(f"## Files in scope\n{line}\n")
    assert configured(folder).task.edit == (*patterns, "!.auto/measure.sh", "!.auto/checks.sh")


def test_pi_with_only_its_script_may_edit_the_source_but_not_the_tests(tmp_path):
    for name in ("src/lib.rs", "tests/all.rs", "Cargo.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "autoresearch.sh").write_text('echo "METRIC parse_ms=$(cargo run)"')
    task = configured(tmp_path).task
    assert (task.metric, task.goal, task.cache) == ("parse_ms", "minimize", ("target/",))
    assert list(filter(matcher(task.edit), ["src/lib.rs", "tests/all.rs", "autoresearch.sh"])) == ["src/lib.rs"]


def test_a_torn_pi_log_is_named(project):
    folder = project("pi")
    (folder / ".auto/log.jsonl").write_text('{"type": "config", "metricN')
    with pytest.raises(UsageError, match=r"log\.jsonl is not valid JSON"):
        init_project(folder, {}, None)


def test_openevolve_layout(project):
    folder = project("openevolve")
    task = configured(folder).task
    assert task.run.endswith(" autoresearch_evaluate.py initial_program.py")
    assert essentials(task)[1:] == (("initial_program.py",), "combined_score", "maximize")
    assert (task.timeout, read_brief(folder, task)) == (60, "Make the square roots more exact.\n")


def test_openevolve_program_is_found_by_its_marker_and_a_brief_is_kept(project):
    folder = project("openevolve")
    (folder / "initial_program.py").rename(folder / "roots.py")
    (folder / "program.md").write_text("mine")
    task = configured(folder).task
    assert (task.edit, read_brief(folder, task)) == (("roots.py",), "mine")


def test_broken_openevolve_yaml_is_named(project):
    folder = project("openevolve")
    (folder / "config.yaml").write_text("a: [")
    with pytest.raises(UsageError, match=r"config\.yaml is not valid YAML"):
        init_project(folder, {}, None)
