"""What operators do: set up, fill, rebuild, compare and look."""
