"""Stored text stays text in every report."""

import json
from html.parser import HTMLParser
from itertools import combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

from toolkit.harness.checker.differences import differences
from toolkit.harness.checker.history import Coverage, Event, History, Overtaking, Sample
from toolkit.harness.report.display import Progress, print_result
from toolkit.harness.report.junit import write_junit
from toolkit.harness.report.page import write_report
from toolkit.harness.report.run import Run
from toolkit.harness.report.timeline import timeline
from toolkit.harness.running.catalogue import Scenario
from toolkit.harness.running.runner import Result

HOSTILE = '</title></svg><script>alert(1)</script><img src="x">[red]\x1b[2J\x00\uffff]]>'
SCENARIO = Scenario("story", HOSTILE, Path("story.py"), print, {})


@pytest.fixture
def run():
    history = History(samples=[Sample(0, 0, 0, 0), Sample(1, 5, 0, 0.5)], logs={"worker": HOSTILE})
    history.record("fault", HOSTILE)
    history.record_check(HOSTILE, False, HOSTILE)
    history.differences += differences("thing", {HOSTILE: {HOSTILE: HOSTILE}}, {HOSTILE: {}})
    results = [
        Result(SCENARIO, 1, *history.judge(None), 1.0, history),
        Result(SCENARIO, 1, *History().judge(HOSTILE), 1.0, History()),
    ]
    return Run(HOSTILE, HOSTILE, {"stack": "local", "proxy": "Toxiproxy 2"}, results)


def test_the_page_is_self_contained_and_inert(run, tmp_path):
    write_report(run, tmp_path)
    page, tags, text = (tmp_path / "index.html").read_text(), [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = text.append
    parser.feed(page)
    assert {tag for tag, _ in tags}.isdisjoint({"script", "img", "link"})
    assert "<script>alert(1)</script>" in "".join(text) and "\x1b" not in page
    links = [attributes["href"] for tag, attributes in tags if tag == "a" and attributes["href"][0] != "#"]
    assert len(links) == 3 and all((tmp_path / link).is_file() for link in links)
    assert json.loads((tmp_path / links[0]).read_text())["differences"][0]["id"] == HOSTILE


def test_junit_is_well_formed_and_counts_inconclusive_as_an_error(run, tmp_path):
    write_junit(run, tmp_path / "junit.xml")
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["2", "1", "1"]
    assert "<script>" in suite.find("testcase/failure").get("message")


def test_the_terminal_shows_markup_and_escapes_as_text(run, capsys):
    with Progress() as progress, progress.watching(SCENARIO, "1 of 1") as history:
        history.record("write", HOSTILE)
    print_result(run.results[0])
    for stream in capsys.readouterr():
        assert r"[red]\x1b[2J" in stream and "\x1b" not in stream


@pytest.mark.parametrize("seed", range(10))
def test_no_two_labels_overlap_and_all_are_on_the_chart(seed):
    random = Random(seed)
    moments = sorted(random.choice([0, 10, random.uniform(0, 10)]) for _ in range(random.randint(2, 60)))
    events = [
        Event(at, random.choice(["fault", "repair", "failure"]), "word " * random.randint(1, 30))
        for at in moments
    ]

    chart = timeline(History(events=events, samples=[Sample(0, 0, 0, 0), Sample(10, 1, 0, 0)]))

    assert len(chart.labels) == len(events)
    assert all(y > 10 and 0 <= label.span[0] < label.span[1] <= chart.width for y, label in chart.labels)
    for (y, label), (other_y, other) in combinations(chart.labels, 2):
        assert y != other_y or label.span[1] < other.span[0] or other.span[1] < label.span[0]


def test_the_page_shows_the_failed_check_the_overtaking_row_and_the_routes(tmp_path):
    history = History(
        samples=[Sample(0, 0, 0, 0)], overtakings=[Overtaking("an edit overtakes", 412, 3, 200)]
    )
    history.coverage.append(
        Coverage("Routes", ["Route", "Edit"], [["product.brand", "no"]], ["product.brand: empty"])
    )
    history.record_check("the queue drains", False)
    write_report(
        Run("", "", {"stack": "local"}, [Result(SCENARIO, 1, *history.judge(None), 1.0, history)]), tmp_path
    )

    page = (tmp_path / "index.html").read_text()

    assert "✕ failed: the queue drains</text>" in page
    assert "row 412 waited for 3 of 200 rows" in page and "Not reached: product.brand: empty" in page
