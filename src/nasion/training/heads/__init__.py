"""Heads, which turn a backbone's feature into the embedding."""
