"""`gpurt setup`: find what is missing, install it, and prove that it loads."""
