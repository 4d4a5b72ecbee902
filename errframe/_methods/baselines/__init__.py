"""Columns that are learned from known actuals: means, naive forecasts and their scales."""
