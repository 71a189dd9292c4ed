"""Memory layouts, named by tags such as `nChw4c`."""
