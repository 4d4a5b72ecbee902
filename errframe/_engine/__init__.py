"""Score formulas on rows: the plan of sums, the passes that compute it, and inference."""
