"""Networks from an encoding to a feature, one a file."""
