"""Quasi-Monte Carlo as a plain library: the mathematics behind the Lowdisc service."""
