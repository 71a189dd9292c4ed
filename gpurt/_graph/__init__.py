"""Captures a function, fuses it, plans its memory, records it once and replays it."""
