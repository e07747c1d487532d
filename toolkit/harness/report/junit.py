"""JUnit XML, which CI servers show as test results."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from toolkit.harness.report.run import Run
from toolkit.terminal import plain

# An inconclusive scenario is an error and not a skip: it must not leave a build green.
_ELEMENTS = {"failed": "failure", "inconclusive": "error"}


def write_junit(run: Run, path: Path) -> None:
    verdicts: list[str] = [result.verdict for result in run.results]
    counts = {f"{element}s": str(verdicts.count(verdict)) for verdict, element in _ELEMENTS.items()}
    seconds = f"{sum(result.seconds for result in run.results):.1f}"
    suites = Element("testsuites")
    suite = SubElement(
        suites, "testsuite", counts, name="toolkit scenario", tests=str(len(verdicts)), time=seconds
    )
    properties = SubElement(suite, "properties")
    for name, value in run.parts.items():
        SubElement(properties, "property", name=name, value=value)
    is_repeated = len({result.seed for result in run.results}) > 1
    for result in run.results:
        name = _text(result.scenario.name) + (f"[{result.seed}]" if is_repeated else "")
        case = SubElement(suite, "testcase", classname="scenario", name=name, time=str(result.seconds))
        if result.verdict in _ELEMENTS:
            problem = SubElement(case, _ELEMENTS[result.verdict], message=_text(result.reason))
            problem.text = _text(f"{result.reason}\nSeed: {result.seed}")
        SubElement(case, "system-out").text = _text("\n".join(map(str, result.history.events)))
    ElementTree(suites).write(path, encoding="utf-8", xml_declaration=True)


def _text(text: str) -> str:
    """XML has no way to hold control characters, nor these two."""
    return plain(text).replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")
