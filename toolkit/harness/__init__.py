"""Replay failure modes on throwaway servers. A worker loads the tripwire from here, so this imports nothing."""
