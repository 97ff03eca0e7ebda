"""Model files, templates, fusion and thresholds."""

from nasion.recognition.model_file import shipped_models
from nasion.recognition.recognizer import Recognizer
from nasion.recognition.templates import Comparison, Template

__all__ = ["Comparison", "Recognizer", "Template", "shipped_models"]
