"""What a document is made of: its tree, its values and its mapping. Nothing here reads a row."""
