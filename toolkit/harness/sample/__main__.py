"""Load the bundled sample into a database of yours."""

import argparse

from toolkit.errors import ToolkitError
from toolkit.harness.sample import bundled_sample


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m toolkit.harness.sample", description="Load the bundled sample."
    )
    parser.add_argument(
        "url", help="an empty database, as mysql://USER:PASSWORD@HOST/DATABASE or postgresql://..."
    )
    parser.add_argument(
        "--size", type=int, default=10_000, help="rows of the default entity (default: 10000)"
    )
    parser.add_argument("--seed", type=int, default=1, help="the same seed gives the same rows (default: 1)")
    asked, sample = parser.parse_args(), bundled_sample()
    if asked.size < 1:
        parser.error("--size must be 1 or more")
    try:
        sample.load_url(asked.url, asked.size, asked.seed)
    except ToolkitError as error:
        parser.exit(error.exit_code, f"Error: {error}\n")
    print(f"Loaded. Its config is {sample.config_path}")


if __name__ == "__main__":
    main()
