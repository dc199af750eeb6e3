"""Inference, and the estimators that wrap it."""
