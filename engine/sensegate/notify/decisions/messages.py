"""The values that pass between the decisions and the services that deliver them."""

from typing import Literal, NamedTuple

from sensegate.pipelines.notified import Kind
from sensegate.pipelines.wearers import Wearer

Urgency = Literal["ring", "urgent", "normal", "quiet"]
ButtonCommand = Literal["acknowledge", "false_alarm", "ok", "confirmed", "sos"]


class Person(NamedTuple):
    name: str
    url: str
    role: Literal["wearer", "contact"]
    quiet_notes: bool = True

    def __repr__(self) -> str:
        return self.name  # never the URL


class Circle(NamedTuple):
    """A wearer and the people around them."""

    name: str
    settings: Wearer
    wearer: Person | None  # None if there is no way to ask them
    contacts: list[Person]

    @classmethod
    def of(cls, name: str, settings: Wearer) -> "Circle":
        contacts = [
            Person(each.name, each.url, "contact", each.quiet_notes)
            for each in settings.named_contacts()
        ]
        wearer = Person(name, settings.ask, "wearer") if settings.ask else None
        return cls(name, settings, wearer, contacts)

    @property
    def everyone(self) -> list[Person]:
        return [self.wearer, *self.contacts] if self.wearer else self.contacts


class Button(NamedTuple):
    label: str
    command: ButtonCommand
    answer_to: str = ""  # the event that it answers; `sos` answers none
    token: str = ""  # what a tap sends back, once signed


class Words(NamedTuple):
    title: str
    body: str
    buttons: tuple[Button, ...] = ()
    without_buttons: str = ""  # added to the body on a service that shows none


class Notification(NamedTuple):
    key: str  # the same for each attempt at this message
    to: Person
    urgency: Urgency
    words: Words
    kind: Kind | None = None  # None unless it is about an incident
    last_rung_at: float | None = None  # if it rings this person again
