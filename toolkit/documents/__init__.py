"""The document tree, and the builder, mapping and cascade resolver that are derived from it."""
