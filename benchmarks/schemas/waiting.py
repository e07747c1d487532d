"""A transform that takes 2 ms and no processor, and adds a byte to a file for each document."""

import os
import time
from typing import Any

_LOG = os.open(os.environ.get("BUILT_LOG", os.devnull), os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def wait(document: dict[str, Any]) -> dict[str, Any]:
    time.sleep(0.002)
    os.write(_LOG, b".")
    return document
