from sensegate.cli.options import GatewayFile
from sensegate.pipelines.config import build_engines, load_config


def command(config: GatewayFile) -> None:
    """Check a gateway config, its models and its secrets, without connecting or storing."""
    settings = load_config(config)
    settings.mqtt.check()
    engines = build_engines(settings)
    print(f"broker: {settings.mqtt!r}{' (embedded)' if settings.mqtt.embedded else ''}")
    routes = settings.routes()
    for name, engine in engines.items():
        filters = ", ".join(route.topic_filter for route in routes if route.pipeline == name)
        print(f"pipeline {name}: {engine.bundle.id} on {filters}")
    print("ok")
