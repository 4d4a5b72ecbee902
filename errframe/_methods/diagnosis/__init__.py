"""What kind of error a model makes, and what to do about it."""
