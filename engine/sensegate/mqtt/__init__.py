"""Talking to an MQTT broker: the connection, the topic layout and the embedded broker."""
