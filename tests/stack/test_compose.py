from pathlib import Path

import pytest
import yaml

from toolkit.harness.stack.docker_stack import SEARCH_ENVIRONMENT
from toolkit.harness.stack.images import DATABASE_IMAGES, SEARCH_IMAGES, TOXIPROXY_IMAGE
from toolkit.harness.stack.local_search import DEFAULT_VERSION, VERSIONS

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "compose.e2e.yml").read_text())["services"]
IMAGES = {
    "mariadb": DATABASE_IMAGES["mariadb"],
    "postgresql": DATABASE_IMAGES["postgresql"],
    "opensearch": SEARCH_IMAGES[DEFAULT_VERSION],
    "toxiproxy": TOXIPROXY_IMAGE,
}


def test_the_compose_file_uses_the_pins_and_their_overrides():
    expected = {name: f"${{{image.variable}:-{image.pin}}}" for name, image in IMAGES.items()}
    assert {name: service["image"] for name, service in SERVICES.items()} == expected


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_has_a_health_check_and_only_loopback_ports(name):
    assert SERVICES[name]["healthcheck"]["test"]
    assert {port.split(":")[0] for port in SERVICES[name]["ports"]} == {"127.0.0.1"}


def test_the_search_engine_is_set_up_as_in_the_docker_stack():
    assert SERVICES["opensearch"]["environment"] == SEARCH_ENVIRONMENT


def test_every_search_version_has_an_image():
    assert set(SEARCH_IMAGES) == set(VERSIONS)


def test_the_environment_overrides_a_pin(monkeypatch):
    monkeypatch.setenv(TOXIPROXY_IMAGE.variable, "mine/toxiproxy:1")
    assert TOXIPROXY_IMAGE.reference == "mine/toxiproxy:1"
