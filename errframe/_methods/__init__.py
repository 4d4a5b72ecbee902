"""The statistical methods behind the larger verbs, built on the core."""
