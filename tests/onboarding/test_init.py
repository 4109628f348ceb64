import tomllib

import pytest

from autoresearch.config.settings import read_brief, read_settings, resolve
from autoresearch.errors import CannotConfine, UsageError
from autoresearch.imported.objective import goal_by_name
from autoresearch.journal.records import Measurement
from autoresearch.onboarding.init import init_project
from autoresearch.project.paths import matcher

FLAGS = {"run": "python go.py", "edit": ["go.py"], "metric": "loss", "goal": "minimize"}


def configured(folder, given=None, dialog=None):
    init_project(folder, given or {}, dialog)
    return resolve(read_settings(folder))


class User:
    """Gives these answers in turn, and then accepts each default. `outcome` stands in for a run of the command."""

    def __init__(self, *answers, outcome=None):
        self.answers, self.outcome, self.heard = list(answers), outcome, []

    def say(self, text):
        self.heard.append(" ".join(text.split()))

    def ask(self, question, default):
        return self.answers.pop(0) if self.answers else default

    def confirm(self, question):
        return self.outcome is not None

    def run_once(self, folder, config):
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def editable(task, *paths):
    return list(filter(matcher(task.edit), paths))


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
    (config,) = init_project(tmp_path, FLAGS, None).paths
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
        init_project(tmp_path, {}, object())
    assert (tmp_path / "autoresearch.toml").read_text() == "mine"


def test_the_defaults_offered_fit_a_hydra_project(project):
    task = configured(project("hydra"), dialog=User(outcome=Measurement(metrics={"val_loss": 1, "loss": 2}))).task
    assert task.run.endswith(" train.py")
    assert essentials(task)[1:] == (("train.py", "conf/**/*.yaml"), "val_loss", "minimize")


def test_the_defaults_offered_fit_a_c_project(project):
    task = configured(project("c-library"), {"metric": "@wall"}, User()).task
    assert (task.run, task.build, task.checks, task.goal) == (
        "make bench",
        "make build/bench",
        "make check",
        "minimize",
    )
    assert editable(task, "src/primes.c", "src/primes.h", "bench.c") == ["src/primes.c", "src/primes.h"]


@pytest.mark.parametrize(("flags", "cache"), [("-O2", ()), ("-O2 -MMD", ("build/",))])
def test_make_keeps_its_objects_only_if_it_follows_headers(tmp_path, flags, cache):
    write(tmp_path, {"a.c": "", "Makefile": f"CFLAGS := {flags}\nbuild/a: a.c\n"})
    task = configured(tmp_path, {"run": "build/a", "metric": "@wall"}).task
    assert (task.build, task.cache, task.checks) == ("make", cache, None)


def test_a_python_script_beside_a_makefile_gets_no_build(tmp_path):
    assert configured(write(tmp_path, {"go.py": "", "a.c": "", "Makefile": "all:\n"}), FLAGS).task.build is None


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (("2", "max"), ("top1", "maximize")),
        (("3",), ("@wall", "minimize")),
        (("9", "final loss"), ("final loss", "minimize")),
    ],
)
def test_the_metric_is_chosen_among_the_numbers_printed_before_the_time_ran_out(tmp_path, answers, expected):
    user = User(*answers, outcome=Measurement(failure="overrun", reason="Stopped.", metrics={"lr": 0.1, "top1": 71.5}))
    task = configured(tmp_path, {"run": "./go", "edit": ["go"]}, user).task
    assert (task.metric, task.goal) == expected
    assert user.heard[:4] == ["Stopped.", "1 lr 0.1", "2 top1 71.5", "3 @wall the time that the command takes"]


@pytest.mark.parametrize("outcome", [None, CannotConfine("No sandbox.")])
def test_a_command_that_is_not_run_offers_only_its_time(tmp_path, outcome):
    write(tmp_path, {"train.py": 'print(f"checkpoint: {path}")'})
    user = User("python train.py", "train.py", "1", outcome=outcome)
    assert configured(tmp_path, {}, user).task.metric == "@wall"
    assert ("It could not be run. No sandbox." in user.heard) == bool(outcome)


SCRIPTS = {
    "train.py": "import os, model\nfrom lib.nets import Net\nfrom lib import optim",
    "bench.py": "import model",
    "model.py": "def load():\n    import layers, train",
    "layers.py": "this is ( not Python",
    "sample.py": "import model",
    "lib/__init__.py": "",
    "lib/nets.py": "from .blocks.deep import Block",
    "lib/blocks/deep.py": "from .. import norm",
    "lib/norm.py": "",
    "lib/optim.py": "",
    "lib/unused.py": "",
}


@pytest.mark.parametrize(
    ("run", "left_out"),
    [
        ("python train.py --lr 1", {"bench.py", "sample.py", "lib/unused.py"}),
        ("torchrun ./bench.py", {"bench.py", "sample.py", "lib/unused.py"}),
        ("python -m lib.nets", {*SCRIPTS} - {"lib/nets.py", "lib/blocks/deep.py", "lib/norm.py"}),
    ],
)
def test_the_files_offered_follow_the_scripts_imports(tmp_path, run, left_out):
    task = configured(write(tmp_path, SCRIPTS), {"run": run, "metric": "loss"}, User()).task
    assert {*task.edit} == {*SCRIPTS} - left_out


def test_a_large_package_is_offered_whole_but_for_its_tests(tmp_path):
    modules = {f"big/m{number}.py": f"from . import m{number + 1}" for number in range(12)}
    write(tmp_path, {"train.py": "import big.m0", "big/tests/all.py": "", **modules})
    assert configured(tmp_path, {"metric": "loss"}, User()).task.edit == ("train.py", "big/**/*.py", "!**/tests/**")


LIBRARY = {
    "src/lib/__init__.py": "",
    "tests/test_lib.py": "def test_it(): ...",
    "bench/bench_lib.py": "def test_speed(\n    size, benchmark\n): ...",
    "setup.py": "",
}
CMAKE = {
    "CMakeLists.txt": 'option(X_BUILD_BENCHMARKS "" OFF)\noption(NO_BENCH "")\nadd_test(a a)\n# add_executable(bench)',
    "perf/CMakeLists.txt": "add_executable(speed x_bench.cc)\ntarget_link_libraries(speed x benchmark::benchmark_main)",
    "perf/x_bench.cc": "",
    "include/x/x.h": "",
    "third_party/y/CMakeLists.txt": "add_executable(y_bench y.h)",
    "third_party/y/y.h": "",
}
RESULTS = "$AUTORESEARCH_OUT/bench.json"


def test_a_library_with_pytest_benchmark_needs_no_answer(tmp_path):
    task = configured(write(tmp_path, LIBRARY)).task
    assert " -m pytest -q bench/bench_lib.py --benchmark-only " in task.run and task.run.endswith(f"-json={RESULTS}")
    assert task.run.startswith("PYTHONPATH=src:") and task.checks.endswith(" --benchmark-skip")
    assert (task.metric, task.goal, task.metric_file) == ("benchmarks.*.stats.min", "minimize", RESULTS)
    assert editable(task, *LIBRARY) == ["src/lib/__init__.py"]


def test_a_cmake_project_with_google_benchmark_needs_no_answer(tmp_path):
    task = configured(write(tmp_path, CMAKE)).task
    assert task.run == f"build/perf/speed --benchmark_out={RESULTS}"
    assert task.build.startswith("cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DX_BUILD_BENCHMARKS=ON && ")
    assert (task.metric, task.metric_file, task.cache) == ("benchmarks.*.real_time", RESULTS, ("build/",))
    assert "ctest" in task.checks and editable(task, *CMAKE) == ["include/x/x.h"]


def test_a_cmake_benchmark_of_its_own_kind_needs_only_a_metric(tmp_path):
    lists = "set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)\nadd_executable(QueueBench a.cpp)"
    write(tmp_path, {"CMakeLists.txt": lists, "queue.h": ""})
    with pytest.raises(UsageError, match="@wall"):
        init_project(tmp_path, {}, None)
    task = configured(tmp_path, {"metric": "@wall"}).task
    assert essentials(task) == ("build/bin/QueueBench", ("*.h",), "@wall", "minimize")


@pytest.mark.parametrize("more", [LIBRARY, {"train.py": ""}])
def test_of_several_commands_none_is_picked_unasked(tmp_path, more):
    with pytest.raises(UsageError, match=r"(?s)pass --command.*\n  build/perf/speed "):
        init_project(write(tmp_path, CMAKE | more), {}, None)


@pytest.mark.parametrize(("source", "metric"), [("criterion_main!(all);", "*.time"), ("#[bench]", "*.bench")])
def test_cargo_benchmarks(tmp_path, source, metric):
    task = configured(write(tmp_path, {"Cargo.toml": "", "src/lib.rs": "", "benches/a.rs": source})).task
    assert (task.run, task.build, task.cache) == ("cargo bench", "cargo bench --no-run", ("target/",))
    assert (task.metric, editable(task, "src/lib.rs", "benches/a.rs")) == (metric, ["src/lib.rs"])


def test_cargo_builds_what_the_command_runs(tmp_path):
    write(tmp_path, {"Cargo.toml": "", "src/main.rs": ""})
    task = configured(tmp_path, {"run": "cargo run --release --bin a -- --size 9", "metric": "@cpu"}).task
    assert task.build == "cargo build --release --bin a"


def test_go_benchmarks(tmp_path):
    task = configured(write(tmp_path, {"go.mod": "", "a.go": "", "a_test.go": "func BenchmarkA("})).task
    assert (task.metric, task.checks, editable(task, "a.go", "a_test.go")) == ("*.ns/op", "go test ./...", ["a.go"])


def test_the_projects_own_environment_is_offered(project):
    folder = project("hydra")
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/python").touch()
    assert configured(folder, {"metric": "loss"}, User()).task.run == ".venv/bin/python train.py"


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
    assert goal_by_name(metric) == goal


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


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("20 * 60", 1200),
        ("1200.0", 1200),
        ("1_200  # seconds", 1200),
        ("int(os.environ.get('TIME_BUDGET', 1200))", 1200),
        ("float(os.getenv('MINUTES', '20')) * MINUTE", 1200),
        ("settings.budget", None),
        ("int(os.environ['SECONDS'])", None),
        ("60\nif big:\n    TIME_BUDGET = 1200", None),
        ("TIME_BUDGET / 0", None),
    ],
)
def test_a_karpathy_budget_is_worked_out_or_said_to_be_unknown(project, text, seconds):
    folder = project("karpathy")
    (folder / "prepare.py").write_text(f"MINUTE: int = 60\nTIME_BUDGET = {text}\n")
    remarks = init_project(folder, {}, None).remarks
    assert resolve(read_settings(folder)).task.budget == (seconds or 300)
    assert ["TIME_BUDGET" in remark for remark in remarks] == ([] if seconds else [True])


def test_a_layouts_goal_is_not_used_for_another_metric(project):
    with pytest.raises(UsageError, match=r"pass --goal\."):
        init_project(project("openevolve"), {"metric": "false_reversals"}, None)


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
    with pytest.raises(UsageError, match=r"Line 1 of .*log\.jsonl is a config line with no readable metric"):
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
