"""Bluetooth wearables, foot pods and heart rate straps, bridged to MQTT."""
