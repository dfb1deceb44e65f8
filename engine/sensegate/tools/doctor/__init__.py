"""Explains a broker's traffic, and writes the config that reads it."""
