"""The journal, snapshots and history that make the pipelines outlast a crash."""
