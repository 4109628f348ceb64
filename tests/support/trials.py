"""Feeds a keep rule trials that a test writes out one by one."""

from autoresearch.selection.keep_rule import Trial


class Trials:
    def __init__(self, rule, *baseline):
        self.rule = rule
        self.edits = []  # by evaluation
        for score in baseline:
            self.run(score, parent=0)

    @property
    def best(self):
        return self.edits[self.rule.best]

    def run(self, score, new=None, switched=(), parent=None):
        """On the best tree, unless a parent is given."""
        number, parent = len(self.edits), self.rule.best if parent is None else parent
        edits = ((self.edits[parent] if number else frozenset()) ^ set(switched)) | ({new} - {None})
        self.edits.append(edits)
        self.rule.observe(Trial(number, edits, score, new, parent if number else None))

    def mixed(self, new):
        """The edits that the rule switches alongside a new one."""
        switched = []
        self.rule.mix(self.best | {new}, new, lambda edit: switched.append(edit) or True)
        return set(switched)

    def combined(self, last=False, conflicts=()):
        """The edits that the rule switches for an evaluation of their own; None if it wants none."""
        switched = []
        wanted = self.rule.combine(lambda edit: edit not in conflicts and (switched.append(edit) or True), last)
        return set(switched) if wanted else None
