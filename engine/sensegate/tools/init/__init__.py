"""A home's whole set-up: `plan` holds the choices and secrets, and the others make its files."""
