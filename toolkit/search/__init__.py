"""Talking to OpenSearch."""
