import pytest

from toolkit.operations.rebuild import Rebuilder, rebuilder


@pytest.fixture
def live(shop):
    shop.init(triggers=True)
    shop.backfill()
    return shop


@pytest.fixture
def rebuild(shop, monkeypatch):
    """Rebuilds the products, calling `at[step]` as each step begins."""

    def run(at=None, action="rebuild", **options):
        monkeypatch.setattr(
            Rebuilder, "_step", lambda self, step, index: (at or {}).get(step, lambda: None)()
        )
        with rebuilder(shop.deployment(), "product") as work:
            return getattr(work, action)(**options)

    return run
