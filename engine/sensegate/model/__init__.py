"""Bundles: their manifest, and running them on ONNX Runtime."""

import os

# ONNX Runtime's official builds send usage data to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
