"""Errands on a manual run, where a person or an outside agent makes the edits."""

from autoresearch.engine.actions import EndSearch, Open
from autoresearch.engine.executor import Executor
from autoresearch.engine.lab import Lab
from autoresearch.model.config import TUNER
from autoresearch.model.errors import UsageError
from autoresearch.model.events import IterationStarted
from autoresearch.model.text import plain
from autoresearch.rules.knobs import find_knobs
from autoresearch.store.review import review
from autoresearch.store.snapshot import folder_edit


async def try_folder(message: str, executor: Executor, lab: Lab) -> None:
    state, task = executor.state, executor.state.config.task
    tree = folder_edit(lab.project, task, lab.trees, state.start.snapshot)
    if len(state.judged) > state.judged_before and state.iterations[-1].tree == tree:
        return  # a killed `try` left this very edit, and it has just been judged
    _check_room(executor)
    rejection, reason = review(lab.trees, state.best_tree, tree, task.edit) or (None, "")
    executor.record(
        IterationStarted(
            iteration=len(state.iterations),
            source="manual",
            step=0,
            model="manual",
            parent=state.best_number,
            tree=tree,
            explanation=plain(message),
            rejection=rejection,
            reason=plain(reason),
        )
    )
    await executor.run()


async def try_tuner(executor: Executor, lab: Lab) -> None:
    _check_room(executor)
    if not find_knobs(lab.trees.editable(executor.state.best_tree, executor.state.config.task.edit)):
        raise UsageError("The best code has nothing to tune. Mark values with a comment such as `# tune: 1..8`.")
    executor.perform(Open("tuner", 0))
    await executor.run()


async def finish(executor: Executor, _: Lab) -> None:
    executor.perform(EndSearch("you ended the search"))
    await executor.run()


def _check_room(executor: Executor) -> None:
    if reached := executor.allowance().reached(TUNER):
        raise UsageError(
            f"The run has {reached}. End it with `autoresearch stop`, "
            "or raise the limit, as in `autoresearch resume --iterations 40`."
        )
