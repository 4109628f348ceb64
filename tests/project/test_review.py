import pytest

from autoresearch.project.paths import edit_matcher, leads_out
from autoresearch.project.scope import review

BLOCKS = "import os\n# EVOLVE-BLOCK-START\na = 1\n# EVOLVE-BLOCK-END\nb = 1\n# EVOLVE-BLOCK-START\n# EVOLVE-BLOCK-END\n"


@pytest.fixture
def judge(folder):
    def judge(path, old, new):
        return review(folder.trees, folder.tree({path: old}), folder.tree({path: new}), ["*"])

    return judge


@pytest.mark.parametrize(
    ("path", "old", "new", "word"),
    [
        ("a.py", "x = 1\n", "x = 1\n", "No file"),
        ("a.py", "x = '\\d'\n", '# line search, see the note\n\nx = ("\\d")  # why\r\n', "comments"),
        ("a.py", "\ufefflr = 0.1\n", "lr = 0.1  # tune: 1e-4..1 log\n", "comments"),
        ("a.py", "lr = 0.1\n", "lr = 0.1  #tune:0..1\n", "comments"),
        ("a.yaml", "act: relu\r\n", '# note\r\nact: relu  # tune: "relu" | "gelu"\r\n', "comments"),
        ("a.toml", 'a = "#1"\n', 'a = "#1"  # it\'s so\n', "comments"),
        ("a.sh", "#!/bin/sh\nrun $#\n", "#!/bin/sh\n# why\nrun $# # count\n", "comments"),
        ("a.c", 'int a;\nputs("error");\n', '/* it\'s\n so */\nint a; // "why\n\nputs("error");\n', "comments"),
        ("a.rs", "fn f<'a>(x: &'a u8) {}\n", "// why\nfn f<'a>(x: &'a u8) {}\n", "comments"),
        ("a.py", "SEED = 1\n", "SEED = 2  # luckier\n", "seed"),
        ("a.py", "torch.manual_seed(1)\nf(random_state=1)", "torch.manual_seed(2)\nf(random_state=3)", "seed"),
        ("a.py", "def f(a, seed=1): return {'seed': 1}", "def f(a, seed=2): return {'seed': 3}", "seed"),
        ("a.py", "p.add_argument('--seed', default=1)", "p.add_argument('--seed', default=2)", "seed"),
        ("a.yaml", "seed: 1\n", "seed: 2\n", "seed"),
        ("a.json", '{\n  "seed": 1,\n  "a": 1\n}', '{\n  "seed": 2,\n  "a": 1\n}', "seed"),
        ("a.c", "#define SEED 1\nsrand(1);\n", "#define SEED 2\nsrand(3);\n", "seed"),
    ],
)
def test_the_same_program_is_no_change(judge, path, old, new, word):
    outcome, reason = judge(path, old, new)
    assert outcome == "no_change" and word in reason


@pytest.mark.parametrize(
    ("path", "template", "old", "new"),
    [
        ("a.py", "x = 'a # @'", "1", "2"),
        ("a.py", "x = '''\n# @\n'''", "1", "2"),
        ("a.py", "def f():\n    'Answer in @ words.'", "1", "2"),
        ("a.py", "x = @", "1", "1.0"),
        ("a.py", "x = @", "1", "True"),
        ("a.py", "x = {@ b}", "**", "a:"),
        ("a.py", "x = a[@]", "1:", ":1"),
        ("a.py", "if a:\n    b\n@c", "    ", ""),
        ("a.py", "x = (  # @", "1", "2"),
        ("a.py", "import os@", "", "  # noqa: F401"),
        ("a.py", "#!/usr/bin/python@\n", "", " -O"),
        ("a.py", "# /// script\n# dependencies = [@]\n# ///\n", "", '"numba"'),
        ("a.py", "num_seeds = @", "1", "5"),
        ("a.py", "seed_size = @", "1", "5"),
        ("a.py", "seed = @", "1", "None"),
        ("a.py", "seed = @\nlr = @", "1", "2"),
        ("a.py", "f('seed', @)", "1", "2"),
        ("a.c", "#define N @\n", "1", "2"),
        ("a.c", "@for (;;);\n", "", "#pragma omp parallel for\n"),
        ("a.c", 'puts("// @");', "1", "2"),
        ("a.c", 'f(\'"\', "/* @ */");', "1", "2"),
        ("a.c", "// why@\nx++;\n", "", " \\"),
        ("a.c", "#define A \\\n@x\n", "", "\n"),
        ("a.c", "#define A \\\r\n@x\r\n", "", "\r\n"),
        ("a.c", "a@b", "", "/**/"),
        ("a.c", '#define URL "http://@"\n', "a", "b"),
        ("a.c", "#if 0\n#elif @\nx;\n#endif\n", "0", "1"),
        ("a.c", "x;\n@", "", "/* never closed"),
        pytest.param("a.c", "x;\n" * 40_000 + "// @\n", "1", "2", id="too-long-to-lex"),
        ("a.cpp", 's = R"(" // @\n)";', "1", "2"),
        ("a.cpp", "f(1'0, '\"', \"// @\");", "1", "2"),
        ("a.rs", 'let s = "a\n@b";', "", "\n"),
        ("a.rs", "f('é','\"', \"// @\");", "1", "2"),
        ("a.go", "@func f() {}\n", "", "//go:noinline\n"),
        ("a.go", "s := `\n// @\n`", "1", "2"),
        ("a.go", '// int n = @;\nimport "C"\n', "1", "2"),
        ("a.yaml", "prompt: |\n  # @\n", "1", "2"),
        ("a.yaml", 'prompt: "a\n  # @\n  b"\n', "1", "2"),
        ("a.yaml", "a: [it's, 'b # @']\n", "1", "2"),
        ("a.yaml", "colour: a#@'\n", "1", "2"),
        ("a.yaml", "@a: 1\n", "", "# @package _global_\n"),
        ("a.yaml", "n_seed: @\n", "1", "2"),
        ("a.toml", "a = '''\n# @\n'''\n", "1", "2"),
        ("a.sh", "cat <<E\n# @\nE\n", "1", "2"),
        ("a.sh", 'echo "$(echo " # @")"\n', "1", "2"),
        ("a.sh", "echo $a#@\n", "1", "2"),
        ("a.sh", "echo `a # b` @\n", "1", "2"),
        ("a.sh", "a \\\n@  b\n", "", "  # why\n"),
        ("a.sh", "run@\n", "", "\r"),
        ("a.sh", "#SBATCH --gpus=@\n", "1", "2"),
        ("prompt.md", "# @\n", "Be brief", "Be thorough"),
        ("a.unknown", "// @\nseed = @\n", "1", "2"),
    ],
)
def test_a_real_change_is_never_refused(judge, path, template, old, new):
    assert judge(path, template.replace("@", old), template.replace("@", new)) is None


def test_one_real_change_among_comments_is_enough(folder):
    old = folder.tree({"a.py": "x = 1\n"})
    assert review(folder.trees, old, folder.tree({"a.py": "x = 1  # a\n", "__init__.py": ""}), ["*.py"]) is None


@pytest.mark.parametrize("style", ["#", "//"])
@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ("a = 1", "a = 2\nc = 3", True),
        ("START\n#", "START\nc = 3\n#", True),
        ("b = 1", "b = 2", False),
        ("import os", "import os, sys", False),
        ("# EVOLVE-BLOCK-END\nb = 1", "b = 1", False),
        ("a = 1", "a = 1\n# EVOLVE-BLOCK-END\nc = 3\n# EVOLVE-BLOCK-START", False),
        (BLOCKS, "", False),
    ],
)
def test_only_evolve_blocks_may_change(judge, style, old, new, allowed):
    before, after = (text.replace("#", style) for text in (BLOCKS, BLOCKS.replace(old, new)))
    verdict = judge("a.txt", "\ufeff" + before.replace("\n", "\r\n"), after)
    assert verdict is None if allowed else verdict[0] == "out_of_scope" and "EVOLVE-BLOCK" in verdict[1]


def test_a_mention_of_the_markers_is_not_one(judge):
    assert judge("a.py", 'a = "# EVOLVE-BLOCK-END"\nb = 1', 'a = "# EVOLVE-BLOCK-END"\nb = 2') is None


def test_edit_patterns_read_as_in_gitignore_and_never_cover_our_own_files():
    paths = ["a.py", "src/a.py", "src/b.c", "src/x\ny/a.py", "autoresearch.toml", ".autoresearch/a.py", "src/.git/a.py"]
    assert list(filter(edit_matcher(["."]), paths)) == paths[:4]
    assert list(filter(edit_matcher(["./a.py"]), paths)) == ["a.py"]
    assert list(filter(edit_matcher(["a.py"]), paths)) == ["a.py", "src/a.py", "src/x\ny/a.py"]
    assert list(filter(edit_matcher(["src/", "!*.py"]), paths)) == ["src/b.c"]


def test_a_link_leads_out_unless_it_surely_stays_in():
    targets = ["x", "./x/", "../x", "../../x", "/x", "self/../x"]
    assert [leads_out("a/link", target) for target in targets] == [False, False, False, True, True, True]
