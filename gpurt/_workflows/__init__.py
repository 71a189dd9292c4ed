"""Jobs that take several steps, such as setting a machine up."""
