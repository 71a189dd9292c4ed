"""The `gpurt` command: parse arguments and print."""
