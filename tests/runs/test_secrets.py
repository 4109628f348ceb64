"""A secret's value reaches no prompt, journal, log, terminal or page. All of these are made up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoresearch.masking import Masker, in_environment, in_text
from support.project import by_iteration


def test_keys_that_are_granted_written_inline_or_echoed_are_masked_everywhere(project):
    project.env |= {"MY_TOKEN": "FAKE-granted", "OPENAI_API_KEY": "FAKE-agents", "DB": "pg://me:FAKE-password@host"}
    project.write(".env", "OTHER_SECRET='FAKE-in-a-file'\n")
    prints = "echo 'echo $MY_TOKEN $DB $RUN_KEY; cat .env; exit 1' > task.sh; echo Used $OPENAI_API_KEY $AGENT_KEY"
    project.agent(by_iteration(prints, "echo 401 for $OPENAI_API_KEY >&2; exit 1"))
    project.configure(
        task={"run": "RUN_KEY=FAKE-in-the-task sh task.sh"},
        agent={"command": f"AGENT_KEY=FAKE-inline sh {project.outside}/agent.sh"},
        sandbox={"env": ["MY_TOKEN", "DB"], "read": [".env"]},
    )
    said = project.cli("run", status=1)
    run = project.load()
    stored = [path.read_text() for path in (run.folder.journal, run.folder.report, *run.folder.path.glob("logs/*.log"))]
    assert "[masked MY_TOKEN] pg://me:[masked DB]@host [masked RUN_KEY]" in project.prompts()[1]
    assert not [text for text in (said, run.prompt(), *stored, *project.prompts()) if "FAKE" in text]

    project.agent("[ \"$AGENT_KEY\" = FAKE-inline ] && echo 'echo score: ${#RUN_KEY}' > task.sh")
    project.cli("resume", "--iterations", 2)
    assert project.report()["best"]["value"] == len("FAKE-in-the-task")


def test_a_key_given_in_a_flag_must_be_given_again_on_resume(project):
    flag = f"--set=agent.command=AGENT_KEY=FAKE-inline sh {project.outside}/agent.sh"
    project.cli("run", flag, "--iterations", 1)
    assert "agent.command held a secret" in project.cli("resume", "--iterations", 2, status=2)
    project.cli("resume", flag, "--iterations", 2)
    assert project.outcomes() == ["keep", "keep"]


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("agent --api-key sk-12345678", True),
        ("curl -H 'Authorization: Bearer sk-12345678'", True),
        ('export HF_TOKEN="sk-12345678"', True),
        ("train --max-tokens sk-12345678 --sort-key validation_loss", False),
        ("MY_KEY=$SOME_OTHER_KEY KEY_FILE=/etc/sk-12345678", False),
    ],
)
def test_what_counts_as_a_secret_in_a_command(text, is_secret):
    assert (Masker(in_text(text)).text(text) != text) == is_secret


def test_ordinary_variables_are_not_masked():
    plain = {
        "GIT_AUTHOR_NAME": "Jonathan",
        "MAX_TOKEN": "100000000",
        "TOKENIZERS_PARALLELISM": "disabled",
        "MY_KEY": "a",
    }
    assert Masker(in_environment(plain)).text(str(plain)) == str(plain)


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["sk-sk-12345", "sk-", "s", "\n", "sk-sk-1234"])), st.integers(1, 15))
def test_a_stream_is_masked_however_it_is_cut(parts, size):
    masker, data = Masker([("KEY", "sk-sk-12345")]), "".join(parts).encode()
    mask = masker.stream()
    pieces = [mask(data[start : start + size]) for start in range(0, len(data), size)]
    assert b"".join([*pieces, mask(b"")]) == data.replace(b"sk-sk-12345", b"[masked KEY]")
