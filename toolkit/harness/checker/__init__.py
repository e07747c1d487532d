"""What the index should hold, worked out from the config and the tables with none of the product's code."""

from toolkit.harness.checker.expected import expected_documents

__all__ = ["expected_documents"]
