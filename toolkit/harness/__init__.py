"""Throwaway servers, and what runs on them: the demo and the scenarios."""

import sys

# Without -P, a directory named toolkit in the working directory would be run in its place.
TOOLKIT = (sys.executable, "-P", "-m", "toolkit")
