"""Why a metric differs between two sets of rows."""
