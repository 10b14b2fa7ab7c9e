"""A reconciliation report that comes in pages."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from simulator.core.actions import Action
from simulator.core.errors import InputError
from simulator.target import Probes

IDS = [f"town-{n}" for n in range(250)]


def page_from(start, **more):
    return 200, {"data": {"items": [{"type": "city", "id": id} for id in IDS[start : start + 100]]}, **more}


def by_cursor(at):
    start = int(at.removeprefix("a+b/") or 0)
    return page_from(start, meta={"next": f"a+b/{start + 100}" if start < 200 else None})


@pytest.fixture
def report(running, serve):
    def read(value, keys, respond):
        url = serve(lambda _, path, *__: respond(dict(parse_qsl(urlsplit(path).query)).get("at", "")))
        call = f'[actions.reconcile]\nurl = "{url}/?at={value}"\ncandidates = "data.items"\n{keys}'
        return Probes(running(call)).act(Action("reconcile"))

    return read


@pytest.mark.parametrize(
    ("value", "keys", "respond"),
    [
        ("{offset}", "", lambda at: page_from(int(at))),
        (
            "{offset}",
            "",
            lambda at: page_from(int(at)) if int(at) < 250 else (200, {"data": {"items": None}}),
        ),
        ("{page}", "first_page = 0", lambda at: page_from(100 * int(at))),
        ("{page}", "first_page = 0", lambda at: page_from(100 * min(int(at), 2))),
        ("{page}", "first_page = 1", lambda at: page_from(100 * int(at) - 100) if int(at) < 4 else (404, "")),
        ("{cursor}", 'next_cursor = "meta.next"', by_cursor),
    ],
)
def test_every_page_is_read(report, value, keys, respond):
    assert report(value, keys, respond).candidates == tuple(("city", id) for id in IDS)


@pytest.mark.parametrize(
    ("value", "keys", "respond", "words"),
    [
        ("", "", by_cursor, "`next` tells of more pages"),
        ("", "", lambda _: page_from(0, totalElements=250), "`totalElements` tells of more pages"),
        ("{cursor}", 'next_cursor = "nxet"', by_cursor, "`next` tells of more pages"),
        ("{offset}", "", lambda _: page_from(0, has_more=True), "`has_more` tells of more pages"),
        ("{offset}", "", lambda at: page_from(0) if at == "0" else (409, "busy"), "a further page"),
        ("{offset}", "", lambda at: page_from(0) if at == "0" else (200, "<html>"), "page 2"),
    ],
)
def test_a_part_is_never_taken_for_the_whole(report, value, keys, respond, words):
    acted = report(value, keys, respond)
    assert (acted.result, words in acted.detail) == ("error", True), acted.detail


def test_a_report_that_is_just_cut_short_is_the_sync_s_own(report):
    assert len(report("", "", lambda _: page_from(0, total=100, next=None)).candidates) == 100


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('reconcile.command = ["report", "{page}"]', "first_page"),
        ('reconcile.command = ["report", "{cursor}"]', "next_cursor"),
        ('reconcile = {command = ["report"], next_cursor = "next"}', "next_cursor"),
        ('reconcile = {command = ["report", "{page}"], first_page = 2}', "first_page"),
        ('resync-close = {command = ["close", "{offset}"], gives_report = true}', "unknown placeholder"),
    ],
)
def test_paging_that_is_half_said_is_a_mistake(running, call, words):
    with pytest.raises(InputError, match=words):
        running(f"[actions]\n{call}")
