"""For each template, a function that reaches a variant through the public API and checks it.

A recipe takes a random generator, and the variant's labels by the names of their axes.
"""
