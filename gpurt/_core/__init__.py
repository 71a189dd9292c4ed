"""Dtypes, shapes, capabilities, errors and folders: what every other layer shares."""
