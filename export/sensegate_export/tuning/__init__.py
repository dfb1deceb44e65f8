"""Fine-tuning a bundle on a user's own recordings, with nothing but the bundle to start from."""
