"""What a gateway and a fleet share, with no disk: config, routing, the engines and publishing."""
