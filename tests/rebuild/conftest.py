import pytest

from toolkit import events
from toolkit.operations.rebuild.run import rebuilder


@pytest.fixture
def live(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


@pytest.fixture
def rebuild(shop, monkeypatch):
    """Rebuilds the products, calling `at[step]` as each step begins."""

    def run(at=None, action="rebuild", **options):
        steps = {f"rebuild.{step}": action for step, action in (at or {}).items()}
        monkeypatch.setattr(events, "listeners", [lambda event, entity: steps.get(event, lambda: None)()])
        with rebuilder(shop.deployment(), "product") as work:
            return getattr(work, action)(**options)

    return run
