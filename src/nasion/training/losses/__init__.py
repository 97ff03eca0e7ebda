"""Losses on a batch of embeddings, one a file."""
