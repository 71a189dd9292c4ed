"""One definition per op: its shape rule, and a pure lowering to dispatches."""
