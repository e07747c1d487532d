import pytest

from tests.support.shop import SHOP_SQL


@pytest.fixture
def declare(project):
    """Sets up the shop's tables, more SQL, and a product entity with these lines, with triggers and filled."""
    project.script(SHOP_SQL)

    def set_up(lines, sql="DO 0", table="products", **sections):
        project.script(sql)
        project.configure(f'[entity.product]\ntable = "{table}"\nindex = "$products"\n{lines}', **sections)
        project.init(triggers=True)
        assert not any(report.failures for report in project.backfill().values())
        project.assert_in_step()
        return project

    return set_up
