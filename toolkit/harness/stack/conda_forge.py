"""Packages from conda-forge, with no root and no conda."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.harness.stack.cache import cache_directory

CHANNEL = "conda-forge"


def install_from_conda_forge(specs: Sequence[str], prefix: Path) -> None:
    # Slow to import, and needed on the first run only.
    import rattler
    from rattler.networking import RetryMiddleware

    downloads = cache_directory() / "downloads"

    async def solve_and_install() -> None:
        # rattler's own client gives up on the first 503.
        client = rattler.Client([RetryMiddleware()])
        records = await rattler.solve(
            [CHANNEL],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", client=client, show_progress=False
        )

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        reason = str(error).strip().partition("\n")[0]
        raise ToolkitError(
            f"Could not get {' and '.join(specs)} from conda-forge: {reason}\n"
            "Check the network and try again, or start a Docker engine."
        ) from error
