"""The harness's own knowledge of each kind of database. It shares no SQL with the product that it judges."""

from functools import cache
from importlib import import_module

from toolkit.harness.flavours.flavour import Connection, Flavour

__all__ = ["Connection", "Flavour", "flavour_named", "flavour_of"]


@cache
def flavour_named(name: str) -> Flavour:
    flavour: Flavour = import_module(f"{__name__}.{'mysql' if name == 'mariadb' else name}").OwnFlavour()
    return flavour


def flavour_of(connection: Connection) -> Flavour:
    return flavour_named("postgresql" if hasattr(connection, "pgconn") else "mysql")
