"""Fetch the public sets of the benchmarks, and convert them to the layout of ``SKCFL_DATA``."""
