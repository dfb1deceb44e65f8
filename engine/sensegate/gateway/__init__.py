"""The daemon: its loop, its metrics and its worker processes."""
