"""Throwaway servers, and what runs on them: the demo and the scenarios."""

import sys

# Without -P, a directory named toolkit in the working directory would be run in its place.
_RUN_MODULE = (sys.executable, "-P", "-m")
TOOLKIT = (*_RUN_MODULE, "toolkit")
LISTENING_TOOLKIT = (*_RUN_MODULE, "toolkit.harness.inside.listening")
