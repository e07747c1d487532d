"""What happens to a document after its rows have been read."""
