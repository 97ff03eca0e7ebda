"""Model files, templates and the decision."""

from nasion.recognition.decision import Comparison, Comparisons, Decision, Search
from nasion.recognition.model_file import shipped_models
from nasion.recognition.recognizer import Recognizer
from nasion.recognition.rules import Stack
from nasion.recognition.templates import Template

__all__ = [
    "Comparison",
    "Comparisons",
    "Decision",
    "Recognizer",
    "Search",
    "Stack",
    "Template",
    "shipped_models",
]
