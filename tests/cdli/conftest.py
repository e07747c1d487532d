import pytest

from tests.cdli.support import Catalogue
from tests.support.project import Project

WAYS = ["enqueue_calls", "triggers"]


@pytest.fixture(scope="package")
def _with_enqueue_calls(stack, tmp_path_factory):
    with Project(stack, tmp_path_factory.mktemp("cdli")) as project:
        yield Catalogue(project, triggers=False)


@pytest.fixture(scope="package")
def _with_triggers(stack, tmp_path_factory):
    with Project(stack, tmp_path_factory.mktemp("cdli")) as project:
        yield Catalogue(project, triggers=True)


@pytest.fixture
def catalogue(_with_enqueue_calls):
    """catalogue.sql freshly indexed, with no triggers."""
    return _with_enqueue_calls.reset()


def _captured(request):
    """The same, once for each way to capture writes."""
    return request.getfixturevalue(f"_with_{request.param}").reset()


captured = pytest.fixture(_captured, name="captured", params=WAYS)
captured_once = pytest.fixture(_captured, name="captured_once", params=WAYS, scope="class")
