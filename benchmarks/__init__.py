"""Measures the toolkit through its command line, beside two references in the same run."""
