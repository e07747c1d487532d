"""The toolkit's own tables. All the SQL on them is in this package."""
