"""Shadow runs: a second model on a pipeline's samples, in a process of its own."""
