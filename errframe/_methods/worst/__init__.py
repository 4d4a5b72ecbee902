"""The rows that a model missed most, and what is shown beside them."""
