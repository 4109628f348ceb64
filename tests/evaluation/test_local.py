"""Stages, output and failures, through the real runner."""

import asyncio
import shutil
import sys
import tracemalloc

import pytest

from autoresearch.errors import AutoresearchError, Fault, TransientFault, UsageError
from autoresearch.evaluation import local, workspace
from autoresearch.evaluation.logs import LOG_PART
from autoresearch.evaluation.stage import run_setup
from support.evaluating import running, sleeper, until


def test_what_a_command_sees_and_reports(project):
    script = """
        echo score: 0.1; echo METRIC score=0.5; echo best_score: 0.9; echo 42
        echo seed=$AUTORESEARCH_SEED budget=$AUTORESEARCH_BUDGET files=$(ls -A "$AUTORESEARCH_OUT" | wc -l) >&2
    """
    result = project(budget="90s").evaluate(script, seed=123)
    assert (result.value, result.failure, result.tail) == (0.5, None, "")
    assert result.metrics == {"best_score": 0.9, "seed": 123, "budget": 90, "files": 0}
    assert [value for _, value in result.curve.points] == [0.1, 0.5]


@pytest.mark.parametrize(
    ("script", "value"),
    [
        ("echo score: -5", -5),
        ("echo score: 0 >&2", 0),
        (r"printf '\033[32mINFO score\033[0m: tensor(1e-3)'", 0.001),
        (r"printf '\377\376 \r 10%% score=1\r100%% score=91.2%%'", 91.2),
        ("echo \"{'score': np.float64(0.91)}\"", 0.91),
    ],
)
def test_values(project, script, value):
    assert project().evaluate(script).value == value


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo score: 0,91", "has a comma"),
        ("echo score: 1,234", "has a comma"),
        ("echo score: 1; echo score: nan", "is nan"),
        ("echo score: 1; echo score: inf", "is inf"),
        ("echo score: 1; exit 1", "exited with status 1"),
        ("echo score: 1; kill -9 $$", "SIGKILL (most often for using too much memory)"),
        ("kill -SEGV $$", "segmentation fault"),
        ("no-such-program", "was not found"),
        ("""echo '{"score": 0, "error": "overlap"}'""", "overlap"),
    ],
)
def test_a_crash_has_no_value_and_says_why(project, script, cause):
    result = project().evaluate(script)
    assert (result.failure, result.value) == ("crash", None)
    assert cause in result.reason


def test_no_metric_shows_the_names_seen_and_the_end(project):
    result = project().evaluate("echo acc: 1; echo loss=2; echo all done")
    assert "names seen: acc, loss" in result.reason and result.tail.endswith("all done")


def test_chatter_does_not_push_out_the_error(project):
    tail = project().evaluate("echo ValueError >&2; seq 100000; exit 1").tail
    assert tail.endswith("100000\nValueError") and len(tail) < 5000


def test_a_refusal_names_its_setting(project, tmp_path):
    (tmp_path / "outside.txt").write_text("1")
    assert "sandbox.read" in project().evaluate(f"cat {tmp_path}/outside.txt").reason


def test_an_overrun_ends_everything_and_keeps_no_value(project):
    sleep = sleeper()
    result = project().evaluate(f"trap '' TERM; setsid {sleep} & echo score: 1; while :; do sleep 1; done", timeout=0.3)
    assert (result.failure, result.value) == ("overrun", None)
    assert not running(sleep)


def test_a_child_that_holds_the_pipe_delays_nothing(project):
    sleep = sleeper()
    assert project().evaluate(f"{sleep} & echo score: 2").value == 2
    assert not running(sleep)


def test_cancelling_ends_the_processes_and_frees_the_slot(project):
    task, sleep = project(), sleeper()

    async def cancel():
        work = asyncio.create_task(task.runner.evaluate(task.job(f"echo score: 3; {sleep}"), task.progress.append))
        await until(lambda: running(sleep) and any(each.value == 3 for each in task.progress))
        work.cancel()
        with pytest.raises(asyncio.CancelledError):
            await work

    asyncio.run(cancel())
    assert not running(sleep) and task.evaluate().value == 1


@pytest.mark.parametrize(
    "flood", ["yes 'step 1 loss: 0.5'", r"yes 'step 1 loss: 0.5' | tr '\n' '\r'", r"tr '\0' '\377' </dev/zero"]
)
def test_a_flood_is_read_in_bounded_memory(project, flood):
    task = project()
    tracemalloc.start()
    result = task.evaluate(f"echo first; {flood} | head -c 12000000; echo ' score: 0.5'")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    log = task.log.read_bytes()
    assert result.value == 0.5 and peak < 5_000_000
    assert log.startswith(b"[run]\nfirst\n") and log.endswith(b"score: 0.5\n") and b"bytes left out]" in log
    assert len(log) < 2 * LOG_PART + 100


def test_a_diverged_curve_is_pruned(project):
    result = project(curve="loss").evaluate(f"for v in 2 1 nan nan nan; do echo loss: $v; done; {sleeper()}")
    assert (result.failure, result.curve.count) == ("pruned", 2)


@pytest.mark.parametrize(("values", "prune"), [("inf 2 nan 1 inf", True), ("1 nan nan nan", False)])
def test_a_hiccup_is_not_pruned_nor_anything_with_pruning_off(project, values, prune):
    task = project(sections={"search": {"prune": prune}})
    assert task.evaluate(f"for v in {values}; do echo score: $v; done; sleep 0.6; echo score: 3").value == 3


def test_costs(project):
    task = project(checks="echo cost_usd: 0.25")
    assert task.evaluate("echo cost_usd: 0.1; echo cost_usd: 0.5 score: 1").cost_usd == 0.75
    assert task.evaluate("echo cost_usd: 0.5; exit 1").cost_usd == 0.75
    assert task.evaluate("echo cost_usd: -9 score: 1").cost_usd == 0.25
    assert task.evaluate("echo cost_usd: inf score: 1").cost_usd == 0.25
    with pytest.raises(TransientFault) as fault:
        task.evaluate("echo cost_usd: 0.5; exit 75")
    assert fault.value.cost_usd == 0.75


def test_the_stages_run_in_order_and_only_run_is_on_the_budget(project):
    for seconds in (0.3, 1.5, 7.5):  # until the machine is quick enough for `run` itself
        build = f"sleep {seconds + 0.1}; echo 5 > built"
        task = project(build=build, checks="test -f built", score="cat $AUTORESEARCH_OUT/p")
        result = task.evaluate("echo score: $(cat built) > $AUTORESEARCH_OUT/p", timeout=seconds)
        if result.failure != "overrun":
            break
    assert result.value == 5
    assert list(dict.fromkeys(each.stage for each in task.progress)) == ["build", "checks", "run", "score"]


@pytest.mark.parametrize(("stage", "failure"), [("build", "crash"), ("checks", "failed_checks"), ("score", "crash")])
def test_a_failed_stage(project, stage, failure):
    result = project(**{stage: "echo broken; exit 2"}).evaluate()
    assert (result.failure, result.value, result.tail) == (failure, None, "broken")
    assert f"task.{stage} exited with status 2" in result.reason


def test_checks_that_hang_are_bounded_by_the_baselines(project, monkeypatch):
    monkeypatch.setattr(workspace, "_LEAST_LIMIT", 0.1)
    monkeypatch.setattr(workspace, "_BASELINE_MULTIPLE", 1)
    task = project(checks="sh run.sh")
    assert task.evaluate(first_run=True).value == 1
    result = task.evaluate(sleeper(), timeout=0.1)
    assert result.failure == "failed_checks" and "time limit" in result.reason


def test_require(project):
    task = project(require=["vram_mb <= 100"])
    assert task.evaluate("echo score: 1 VRAM_MB: 100").value == 1
    for printed, cause in ("vram_mb: 101", "is 101"), ("", "no value for vram_mb"), ("vram_mb: nan", "is nan"):
        result = task.evaluate(f"echo score: 1 {printed}")
        assert (result.failure, result.value) == ("failed_checks", None) and cause in result.reason


LEAVE = 'touch ckpt "$TMPDIR/ckpt" "$AUTORESEARCH_OUT/ckpt" "$HOME/ckpt"'
COUNT = 'echo score: $(ls ckpt "$TMPDIR/ckpt" "$AUTORESEARCH_OUT/ckpt" "$HOME/ckpt" 2>/dev/null | wc -l)'


def test_nothing_passes_between_evaluations_but_the_cache(project):
    task = project(cache=["kept/"])
    assert task.evaluate(f"{LEAVE}; echo 9 > kept/n; {COUNT}").value == 4
    result = task.evaluate(f"{COUNT}; echo n: $(cat kept/n)")
    assert (result.value, result.metrics["n"]) == (0, 9)


@pytest.mark.parametrize("tamper", ["", "; echo 99 > built", "; echo 'echo score: 99' > run.sh"])
def test_checks_cannot_train_for_the_run(project, tamper):
    result = project(build="echo 5 > built", checks=LEAVE + tamper).evaluate(f"{COUNT}; echo built: $(cat built)")
    assert (result.value, result.metrics["built"]) == (0, 5)


def test_an_edit_cannot_rewrite_the_checks(project):
    task = project({"check.sh": "! grep -q wrong run.sh"}, checks="sh check.sh")
    assert task.evaluate("echo true > check.sh; echo score: 1").value == 1
    assert task.evaluate("echo score: 2 # wrong").failure == "failed_checks"


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and a C compiler")
def test_an_incremental_build_always_matches_the_tree(project):
    def source(number):
        return f"int value(void) {{ return {number}; }}\n"

    files = {
        "Makefile": "build/app: build/main.o build/value.o\n\tcc -o $@ $^\nbuild/%.o: %.c\n\tcc -c -o $@ $<\n",
        "main.c": 'int printf(const char *, ...); int value(void); int main() { printf("score: %d", value()); }\n',
        "value.c": source(1),
    }
    task = project(files, build="make", run="build/app", edit=["value.c"], cache=["build/"])
    values = [task.evaluate(edit).value for edit in (None, {"value.c": source(2)}, {"value.c": "oops"}, None)]
    assert values == [1, 2, None, 1]
    assert "main.c" not in task.log.read_text()


@pytest.mark.parametrize("place", ["results/m.csv", "$AUTORESEARCH_OUT/m.csv", "${AUTORESEARCH_OUT}/m.csv"])
def test_a_metric_file(project, place):
    task = project({"results/m.csv": "score\n99\n"}, metric_file=place, require=["vram < 4"])
    result = task.evaluate(f"echo score: 7 vram: 3; printf 'score,cost_usd\\n1,\\n2,0.5\\n' > {place}")
    assert (result.value, result.curve.count, result.cost_usd) == (2, 2, 0.5)
    assert "did not write it" in task.evaluate("echo score: 7").reason


@pytest.mark.parametrize("trap", ["ln -s {outside}/m.json d/m.json", "rmdir d; ln -s {outside} d", "mkfifo d/m.json"])
def test_a_metric_file_is_never_reached_through_a_link(project, tmp_path, trap):
    (tmp_path / "m.json").write_text('{"score": 99}')
    result = project(metric_file="d/m.json").evaluate("mkdir d; " + trap.format(outside=tmp_path))
    assert result.failure == "crash" and "link or a special file" in result.reason


@pytest.mark.parametrize("place", ["/results/m.json", "../m.json", "~/m.json", "$AUTORESEARCH_OUT/../m.json"])
def test_a_metric_file_outside_the_copy_is_refused(project, place):
    with pytest.raises(UsageError, match=r"task\.metric_file"):
        project(metric_file=place)


def test_a_pattern_ranks_times_across_units(project):
    task = project(metric_pattern=r"median ([\d.]+ \w+)", goal="minimize")
    assert task.evaluate("echo median 900 ns").value < task.evaluate("echo median 1.1 µs").value


def test_a_log_that_cannot_be_written_is_the_machines_fault(project):
    task = project()
    job = task.job()
    job.log.symlink_to("/dev/full")
    with pytest.raises(Fault, match="No space left"):
        asyncio.run(task.runner.evaluate(job, task.progress.append))


def test_a_full_disk_is_a_fault_only_if_it_stays_full_after_tidying(project, monkeypatch):
    task, write = project(), "cat run.sh > /dev/full"
    assert task.evaluate(write).failure == "crash"
    monkeypatch.setattr(local, "_FULL_DISK", 1 << 62)
    with pytest.raises(Fault, match="is full"):
        task.evaluate(write)


def test_setup_runs_in_the_project_with_the_users_environment(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("DUMMY_TOKEN", "seen")
    asyncio.run(run_setup("echo $DUMMY_TOKEN | tee made", tmp_path))
    assert (tmp_path / "made").read_text() == "seen\n" and capfd.readouterr() == ("", "seen\n")
    with pytest.raises(AutoresearchError, match=r"task\.setup .* exited with status 3"):
        asyncio.run(run_setup("exit 3", tmp_path))


def test_setup_does_not_outlive_a_killed_harness(tmp_path):
    sleep = sleeper()
    code = f"import asyncio, autoresearch.evaluation.stage as s; asyncio.run(s.run_setup('{sleep}; true', '.'))"

    async def kill():
        harness = await asyncio.create_subprocess_exec(sys.executable, "-c", code, cwd=tmp_path)
        await until(lambda: running(sleep))
        harness.kill()
        assert await harness.wait() == -9
        await until(lambda: not running(sleep))

    asyncio.run(kill())
