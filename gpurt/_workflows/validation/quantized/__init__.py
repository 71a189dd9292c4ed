"""Cases of `gpurt.quant`, whose results must be exact."""
