"""Datasets, protocols, metrics and reports: how well a model recognises people."""
