"""From a request to clean rows, statistics and tables."""
