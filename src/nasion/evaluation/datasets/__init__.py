"""Labelled scans: manifests, folders, public datasets and their protocols."""

from nasion.evaluation.datasets.dataset import Dataset, load_dataset
from nasion.evaluation.datasets.protocols import Split
from nasion.evaluation.datasets.records import Record, fingerprint

__all__ = ["Dataset", "Record", "Split", "fingerprint", "load_dataset"]
