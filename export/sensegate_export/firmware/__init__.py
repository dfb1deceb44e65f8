"""A bundle as plain C99 for a microcontroller: `sensegate firmware`."""
