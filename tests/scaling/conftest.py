import pytest

from tests.support.shop import add_products


@pytest.fixture
def live(shop):
    add_products(shop, 1000)
    shop.init(triggers=True)
    shop.backfill()
    return shop
