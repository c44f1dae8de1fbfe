"""Predict cognitive scores and conversion to dementia from MRI and verbal fluency."""

from importlib.metadata import version

__version__ = version("cogvox")
