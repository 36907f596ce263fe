"""Weighted function spaces, and the requests that name one."""
