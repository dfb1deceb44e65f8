"""Aids for setting a site up: diagnosing traffic, and recording and playing samples."""
