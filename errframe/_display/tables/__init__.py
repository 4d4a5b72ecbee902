"""The verbs' results, arranged as the tables that charts and the report draw."""
