"""Labelled scans: manifests, folders, public datasets and their protocols."""

from nasion.evaluation.datasets.dataset import Dataset, load_dataset
from nasion.evaluation.datasets.records import Record

__all__ = ["Dataset", "Record", "load_dataset"]
