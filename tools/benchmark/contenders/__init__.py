"""One module per library that is measured, each run in a process of its own.

A module has `version()`, and a function `(workload, bench) -> Trial` for each of its jobs.
"""
