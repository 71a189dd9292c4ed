"""Ops on stored integers, whose results are exact."""
