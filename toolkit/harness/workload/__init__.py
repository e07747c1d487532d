"""The application's side of a scenario: writes derived from the tree, for any schema."""
