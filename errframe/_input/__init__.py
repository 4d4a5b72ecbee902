"""From what the user states to checked rows under internal names."""
