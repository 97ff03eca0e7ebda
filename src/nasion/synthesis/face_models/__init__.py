"""Morphable face models: their readers, expressions and fitting."""
