"""One file for each verb. Each takes a request, and returns a table or an object."""
