"""All that knows PyMySQL."""
