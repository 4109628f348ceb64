"""The agent's notes, and what a new run is told of earlier ones."""

import json

import pytest

import autoresearch
from autoresearch.loop.calls.notes import MOST_BYTES, notes_text, store_notes, write_notes
from autoresearch.project.trees import Trees
from support.project import by_iteration, scoring

TABLE = "commit\t{}\tstatus\tdescription\na\t0.5\tkeep\tbaseline\nb\t0.4123\tdiscard\twider stem\n"


def run_once(project, *, idea="An idea.", value=1, preset=None, group=None, **settings):
    """The run, and what its agent was told."""

    def agent(request):
        told.append(request.text)
        (request.folder / "task.sh").write_text(f"echo {value} > $AUTORESEARCH_OUT/n; echo score: {value}\n")
        (request.notes / "notes.md").write_text(f"Notes on {idea}")
        return idea

    told = []
    settings = {"limits.iterations": 1, **{name.replace("__", "."): each for name, each in settings.items()}}
    return autoresearch.start(project.path, agent=agent, preset=preset, group=group, settings=settings), told[0]


def test_notes_last_across_calls_rungs_and_resume_and_no_evaluation_reads_them(project):
    write = 'echo "Seen $N" >> $AUTORESEARCH_NOTES/notes.md; echo "echo 7" > $AUTORESEARCH_NOTES/tool.sh'
    peek = 'echo "echo score: \\$(sh $AUTORESEARCH_NOTES/tool.sh || echo -1)" > task.sh'
    project.agent(
        by_iteration(f"{write}; {peek}", f"{write}; {scoring(-2)}", scoring("$(sh $AUTORESEARCH_NOTES/tool.sh)"))
    )
    project.configure(ladder={"policy": "reset"}, limits={"iterations": 2})
    project.cli("run")
    project.cli("resume", "--iterations", 3)
    iterations = project.report()["iterations"]
    assert [(each["step"], each["value"]) for each in iterations] == [(0, -1), (1, -2), (2, 7)]
    assert "Seen 0\nSeen 1\n" in project.prompts()[2]


def test_notes_hold_no_link_or_huge_file_and_parallel_calls_keep_each_others_lines(tmp_path):
    trees, folders = Trees(tmp_path / "trees.git"), [tmp_path / name for name in ("a", "b", "c")]
    (tmp_path / "labels").write_text("hidden")
    write_notes(trees, None, folders[0])
    (folders[0] / "notes.md").symlink_to(tmp_path / "labels")
    (folders[0] / "weights").write_bytes(bytes(MOST_BYTES + 1))
    assert store_notes(trees, None, None, folders[0]) is None
    (folders[0] / "notes.md").unlink()
    (folders[0] / "notes.md").write_text("old\n")
    given = latest = store_notes(trees, None, None, folders[0])
    for folder in folders[1:]:
        write_notes(trees, given, folder)
        (folder / "notes.md").write_text(f"old\nfrom {folder.name}\n")
        latest = store_notes(trees, given, latest, folder)
    assert notes_text(trees, latest) == "old\nfrom b\nfrom c"


def test_a_new_run_hears_of_earlier_ones_but_not_their_test_scores(project):
    project.write(
        "score.sh", "[ $AUTORESEARCH_SPLIT = test ] && echo score: 987 || echo score: $(cat $AUTORESEARCH_OUT/n)0\n"
    )
    project.configure(task={"score": "sh score.sh", "holdout": True}, search={"final_runs": 1})
    first, told = run_once(project, idea="Double the width.", value=2)
    assert "Earlier work" not in told and first.state.final.test == 987
    _, told = run_once(project, idea="Halve it.", value=-1)
    assert "- keep, gain +20: Double the width.\nIts notes:\nNotes on Double" in told and "987" not in told
    assert "without the edits that it kept" in told
    first.apply()
    _, told = run_once(project)
    assert "- discard, gain -10: Halve it." in told and "starts from its result" in told


@pytest.mark.parametrize(
    "apart", [{"preset": "ratchet"}, {"group": "repeat"}, {"search__remember": False}, {"task__hidden": ["labels.txt"]}]
)
def test_presets_repeats_and_runs_that_hide_more_stay_independent(project, apart):
    project.write("labels.txt", "1\n")
    run_once(project, idea="Double the width.")
    assert "Double the width" not in run_once(project, **apart)[1]


def test_other_tools_logs_are_read_without_test_scores_and_a_damaged_one_is_passed_over(project):
    lines = [
        {"type": "config", "metricName": "score"},
        {"metric": 0.75, "status": "discard", "description": "cache it"},
    ]
    project.write(".auto/log.jsonl", "\n".join([*map(json.dumps, lines), '{"torn']))
    project.write("results.tsv", TABLE.format("score"))
    run, told = run_once(project)
    assert "- discard, gain -0.0877: wider stem" in told and "- discard, score 0.75: cache it" in told
    run.folder.journal.write_text("damaged\n")
    project.write("results.tsv", TABLE.format("test_acc"))
    assert "results.tsv.\n- discard: wider stem" in run_once(project)[1]
    project.write("results.tsv", "no table at all")
    assert "wider stem" not in run_once(project)[1]


def test_a_table_whose_metric_is_unclear_still_gives_its_ideas(project):
    project.write("results.tsv", "a,b,status,description\n1,2,keep,baseline\n2,3,discard,wider stem\n")
    assert "results.tsv.\n- keep: baseline\n- discard: wider stem" in run_once(project)[1]
