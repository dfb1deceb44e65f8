"""The config's `wearers` and `notify` keys: who wears which device, and whom to tell."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from sensegate.errors import RefusedError
from sensegate.formats.device_ids import check_device

PersonName = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]{1,64}\Z")]
AppriseUrl = Annotated[str, Meta(pattern=r"\A\w+://", max_length=4000)]
Interval = Annotated[float, Meta(ge=1, le=86400)]


class Contact(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: PersonName
    url: AppriseUrl
    quiet_notes: bool = True

    def __repr__(self) -> str:
        return self.name  # never the URL, which holds a password or a private topic


class Wearer(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    device: str  # pipeline/device, as in a topic
    contacts: Annotated[tuple[AppriseUrl | Contact, ...], Meta(max_length=20)] = ()
    ask: AppriseUrl | None = None
    next_contact_s: Interval = 120.0
    blind_after_s: Interval = 300.0

    def __post_init__(self) -> None:
        pipeline, slash, device = self.device.partition("/")
        if not (pipeline and slash):
            raise ValueError(f"`device` is PIPELINE/DEVICE, such as fall/w1, not {self.device!r}")
        try:
            check_device(device)
        except RefusedError as error:
            raise ValueError(str(error)) from error
        if not self.contacts:
            raise ValueError("a wearer needs `contacts`: the people to ring, in order")
        names = [contact.name for contact in self.named_contacts()]
        if len(set(names)) < len(names):
            raise ValueError("each of a wearer's contacts needs a name of its own")

    def __repr__(self) -> str:
        return f"Wearer({self.device})"

    @property
    def key(self) -> tuple[str, str]:
        """The pipeline and the device's id."""
        pipeline, _, device = self.device.partition("/")
        return pipeline, device

    def named_contacts(self) -> list[Contact]:
        """A bare URL is named by its place in the list, since any part of it may be a secret."""
        return [
            Contact(name=f"Contact {place}", url=each) if isinstance(each, str) else each
            for place, each in enumerate(self.contacts, 1)
        ]


class Notify(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    standalone: bool = False  # `sensegate notify` is started separately, so `run` must not
    state_dir: Path | None = None
    outage_after_s: Interval = 60.0
    ping: Annotated[str, Meta(pattern=r"\Ahttps?://[!-~]+\Z")] | None = None

    def __repr__(self) -> str:
        return "Notify(...)"


def wearer_names(wearers: dict[str, Wearer]) -> dict[tuple[str, str], str]:
    """By pipeline and device."""
    return {wearer.key: name for name, wearer in wearers.items()}


def check_wearers(wearers: dict[str, Wearer]) -> None:
    """Raises `ValueError` for names or devices that an answer could not tell apart."""
    owners: dict[str, str] = {}
    for name, wearer in wearers.items():
        if (owner := owners.setdefault(wearer.device, name)) != name:
            raise ValueError(f"{owner} and {name} both wear {wearer.device}")
        if any(contact.name == name for contact in wearer.named_contacts()):
            raise ValueError(f"{name} is their own contact: put that URL under `ask`")
