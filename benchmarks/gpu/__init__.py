"""Runs the GPU's self-test, benchmarks and tests within ten minutes, and writes one table as it goes.

Each step has a process and a time limit of its own, so that none can stop the rest. Nothing is installed.
"""
