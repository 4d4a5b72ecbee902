"""What the charts draw: small values, however many rows there are."""
