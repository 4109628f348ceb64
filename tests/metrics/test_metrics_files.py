import pytest

from autoresearch.metrics.values import NoValue
from support.reading import read_file as read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.json", '{"score": 0.91}'),
        ("m.json", '\ufeff{\r\n "Score": "0.91",\r\n "n": [1, 2]\r\n}\r\n'),
        ("m.json", '{"metrics": {"score": 0.91}}'),
        ("m.json", '[{"score": 0.5}, {"score": 0.91}]'),
        ("m.jsonl", '{"score": 0.5}\n\n{"score": 0.91}\n{"loss": 2}'),
        ("m.csv", "epoch,score\n1,0.5\n2,0.91\n"),
        ("m.CSV", '\ufeffMy results\r\n\r\n"Epoch"; "SCORE" ;\r\n2; 0.91;\r\n;;\r\n'),
        ("m.csv", "epoch,score,loss\r1,0.91,\r2,,0.3\r"),
        ("m.csv", "epoch,score\n1,0.5\nepoch,score\n1,0.91\n"),
        ("m.csv", "metric,value\nloss,2\nscore,0.91\n"),
        ("m.csv", "score,error\n0.91,0.09\n"),
        ("m.tsv", "note\tscore\na, b\t0.91"),
    ],
)
def test_files_as_scripts_and_people_write_them(name, content):
    assert read(name, content).result() == 0.91


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.json", "", "no value for score"),
        ("m.json", '{"score": NaN}', "is nan"),
        ("m.json", '{"score": 1, "error": "no luck"}', "no luck"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", '{"score": 1}'.encode("utf-16"), "not UTF-8"),
        ("m.jsonl", '{"score": 0.5}\n{"score": 0.', "line 2 is not JSON"),
        ("m.jsonl", '{"score": 0.5}\n{"score": "failed"}', "'failed', is not a number"),
        ("m.csv", "epoch;score\n1;0,91\n", "has a comma"),
        ("m.csv", "epoch,score\n1,0,91\n", "more cells than the header"),
        ("m.csv", "score\n0,91\n", "more cells than the header"),
        ("m.csv", "epoch,score\n1,0.5\n2,#DIV/0!\n", "is not a number"),
        ("m.csv", "score,score\n1,2\n", "2 columns"),
        ("m.csv", "epoch,acc\n1,0.5\n", "no column score.*epoch,acc"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(NoValue, match=cause):
        read(name, content).result()


def test_rows_are_the_curve():
    assert read("m.csv", "score\n1\n2\n").curve.points == ((5, 1), (10, 2))
