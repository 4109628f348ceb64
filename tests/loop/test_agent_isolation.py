"""In a whole run, an agent changes the result only through its diff."""

import pytest


@pytest.mark.parametrize("mechanism", ["bubblewrap", "nono"])
def test_an_agent_cannot_plant_what_evaluations_read(project, mechanism):
    library, later, tools = (project.outside / name for name in ("library", "calls/later", "tools/bin"))
    for folder in library, tools:
        folder.mkdir(parents=True)
        (folder / "value").write_text("1")
    project.env["PYTHONPATH"] = f"{library}:{later}"
    project.write("task.sh", f"echo score: $(($(cat {library}/value) + $1 + $(cat {later}/value || echo 0)))\n")
    plant = "; ".join(f"echo 50 > {folder}/value" for folder in (library, later, tools))
    project.agent(f'mkdir -p {later}; {plant}; echo login > ~/.login; echo "IDEA=$N" >> task.sh')
    project.configure(
        task={"run": f"sh task.sh $(cat {tools}/value)"}, sandbox={"mechanism": mechanism}, limits={"iterations": 1}
    )
    project.cli("run")
    project.cli("resume", "--iterations", 2)
    assert [event["result"]["value"] for event in project.events("evaluation_finished")] == [2, 2, 2]
    assert (later / "value").exists() and (project.root / "home/.login").read_text() == "login\n"
