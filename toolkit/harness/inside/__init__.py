"""The parts of the harness that run inside the process under test."""
