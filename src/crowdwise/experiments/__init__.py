"""Simulated and recorded crowds, baselines, and the papers' experiments."""
