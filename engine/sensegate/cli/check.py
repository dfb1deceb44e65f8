from importlib import import_module

from sensegate.cli.options import GatewayFile
from sensegate.notify.services import destinations
from sensegate.pipelines.config import build_engines, load_config
from sensegate.shadow.runner import shadow_config


def command(config: GatewayFile) -> None:
    """Check a gateway config, its models and its secrets, without connecting or storing."""
    settings = load_config(config)
    settings.mqtt.check()
    destinations(settings.wearers)
    if settings.bluetooth:
        import_module("sensegate.ble.bridge")  # fails without the `ble` extra
    engines = build_engines(settings)
    print(f"broker: {settings.mqtt!r}{' (embedded)' if settings.mqtt.embedded else ''}")
    routes = settings.routes()
    for name, engine in engines.items():
        filters = ", ".join(route.topic_filter for route in routes if route.pipeline == name)
        print(f"pipeline {name}: {engine.bundle.id} on {filters}")
    for name, engine in build_engines(shadow_config(settings)).items():
        print(f"shadow of {name}: {engine.bundle.id}")
    for name, wearer in settings.wearers.items():
        contacts = ", then ".join(contact.name for contact in wearer.named_contacts())
        print(f"wearer {name}: {wearer.device} rings {contacts}")
    print("ok")
