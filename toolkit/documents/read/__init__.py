"""The SQL that reads an application's tables, down the tree to build and up it to resolve a cascade."""
