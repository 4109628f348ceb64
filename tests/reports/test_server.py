import http.client
from contextlib import closing

import pytest

from autoresearch.errors import UsageError
from autoresearch.journal.file import Journal
from autoresearch.reports.web.server import RunsServer
from support.journals import short_run


def ask(site, path, method="GET", **headers):
    headers.setdefault("Cookie", f"other=1; autoresearch-1={site.token}")
    with closing(http.client.HTTPConnection(*site.server_address)) as connection:
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.getheader("ETag")


def test_only_the_holder_of_the_printed_token_gets_in(site, tmp_path):
    short_run(tmp_path)
    for path in "/", "/runs/jan02", "/runs/none", "/runs/jan02/iterations/0", "/?token=wrong":
        assert ask(site, path, Cookie="autoresearch-1=wrong")[0] == 403
    assert ask(site, "/" + site.address.split("/", 3)[3], Cookie="")[0] == 200


def test_it_listens_on_loopback_only(site):
    assert site.server_address[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("127.0.0.1", 200), ("other.test", 403), ("localhost.other.test:80", 403), ("", 403)],
)
def test_a_foreign_host_header_is_refused(site, host, status):
    assert ask(site, "/", Host=host)[0] == status


@pytest.mark.parametrize(
    "path",
    ["/runs/other", "/runs/..", "/runs/..%2Fruns%2Fjan02", "/runs/jan02/journal.jsonl", "/runs/jan02/iterations/4"],
)
def test_only_pages_are_served(site, tmp_path, path):
    short_run(tmp_path)
    assert ask(site, path)[0] == 404


def test_it_changes_nothing_even_in_a_killed_run(site, tmp_path):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    with short_run(tmp_path).folder.journal.open("a") as journal:
        journal.write('{"type": "torn')
    before = files()
    assert "its process was killed" in ask(site, "/runs/jan02")[1]
    assert "+setting_3 = 4" in ask(site, "/runs/jan02/iterations/3")[1]
    assert ask(site, "/runs/jan02", "POST")[0] == 501
    assert files() == before


def test_a_page_is_sent_again_only_when_its_run_has_changed_or_died(site, tmp_path):
    with closing(Journal(short_run(tmp_path).folder.journal)):
        _, page, tag = ask(site, "/runs/jan02")
        assert "Running." in page
        assert ask(site, "/runs/jan02", If_None_Match=tag)[:2] == (304, "")
    assert "Interrupted" in ask(site, "/runs/jan02", If_None_Match=tag)[1]


def test_a_damaged_run_does_not_hide_the_others(site, tmp_path):
    short_run(tmp_path, "café").end(value=0.9)
    short_run(tmp_path, "broken").folder.journal.write_text("<nonsense>\n")
    listing = ask(site, "/")[1]
    assert "is damaged" in listing
    assert 'href="/runs/caf%C3%A9"' in listing
    assert [ask(site, f"/runs/{name}")[0] for name in ("caf%C3%A9", "broken")] == [200, 422]


def test_a_port_in_use_names_the_fix(site, tmp_path):
    with pytest.raises(UsageError, match="--port"):
        RunsServer(tmp_path, site.server_port)
