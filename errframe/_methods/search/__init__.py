"""The search for segments where a model is unusually bad."""
