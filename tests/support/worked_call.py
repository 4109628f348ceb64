"""A small library with tests, and one scripted call on it: profile, edit, fail a test, mend it, run a trial, submit."""

from support.mock_models import change, submit, use
from support.scripted_run import shell

FILES = {
    "primes.py": '''"""Prime numbers, by trial division."""

divisions = 0


def is_prime(n):
    global divisions
    for divisor in range(2, n):
        divisions += 1
        if n % divisor == 0:
            return False
    return n > 1


def primes_below(limit):
    return [n for n in range(limit) if is_prime(n)]
''',
    "bench.py": 'import primes\n\nprimes.primes_below(2000)\nprint("divisions:", primes.divisions)\n',
    "test_primes.py": """import unittest

import primes


class Primes(unittest.TestCase):
    def test_small(self):
        self.assertEqual(primes.primes_below(30), [2, 3, 5, 7, 11, 13, 17, 19, 23, 29])
""",
}
TASK = {
    "run": "python bench.py",
    "checks": "python -m unittest",
    "edit": ["primes.py"],
    "metric": "divisions",
    "goal": "minimize",
}
PROFILE = "python -m cProfile -s cumtime bench.py"
WRONG, MENDED = ("range(2, n)", "range(2, int(n**0.5))"), ("int(n**0.5))", "int(n**0.5) + 1)")
EXPLANATION = "Stop dividing at the square root.\nThe profile shows nearly all the time in is_prime."
CALL = [
    shell(PROFILE),
    change("primes.py", *WRONG),
    shell(TASK["checks"]),
    change("primes.py", *MENDED),
    shell(TASK["checks"]),
    use("trial", seconds=5),
    submit(EXPLANATION),
]


def lay_out(project):
    (project.path / "task.sh").unlink()
    for name, text in FILES.items():
        project.write(name, text)
    project.configure(task=TASK)
