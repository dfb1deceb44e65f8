"""What a button sends back. It is signed for one device, one event, one command and one person."""

import hmac

import msgspec

from sensegate.notify.decisions.messages import Button


def sign(secret: str, device: str, by: str, button: Button) -> Button:
    signed = msgspec.json.encode([device, by, button.command, button.answer_to])
    signature = hmac.digest(secret.encode(), signed, "sha256").hex()[:32]
    return button._replace(token=f"{button.command}.{button.answer_to}.{signature}")


def verified(secret: str, device: str, by: str, token: str) -> Button | None:
    """The button that was tapped, if this token was made for this device and this person."""
    command, _, rest = token.partition(".")
    button = sign(secret, device, by, Button("", command, rest.partition(".")[0]))  # type: ignore[arg-type]
    return button if hmac.compare_digest(button.token.encode(), token.encode()) else None


def reply_topic(secret: str) -> str:
    """The ntfy topic that taps are published to. It can't be guessed without the secret."""
    return f"sensegate-answers-{hmac.digest(secret.encode(), b'topic', 'sha256').hex()[:32]}"
