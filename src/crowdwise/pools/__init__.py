"""Pools of items too large for memory, and the cluster that works through them."""
