"""Times the candidates that lowerings offer, and keeps the fastest."""
