"""Telling people: `decisions` says who is told what and when, and the rest is its I/O."""
