"""A fault that may come and go, such as a silent device. It is reported once, and so is its end."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sensegate.notify.decisions.messages import Notification, Person, Urgency, Words

DAY_S = 86400.0
MAX_SETTLE_S = 3600.0
NEWS_S = 2 * 3600.0  # how long its end is worth telling


class Trouble(Struct):
    bad: bool | None = None  # None while it can't be known, or doesn't matter
    changed_at: float = 0.0
    bad_s: float = 0.0  # before `changed_at`, and since it last settled
    reported: bool = False
    reports: list[float] = []  # when: the latest, and those in the day before it
    ended_at: float | None = None
    quiet: bool = False  # how it was last reported, and so how its end is
    told: dict[str, str] = {}  # the latest report that each URL's hash has had

    def observe(self, bad: bool | None, after_s: float, now: float) -> None:
        """It is reported once it has been bad for `after_s` in all, without settling in between."""
        if bad != self.bad:
            self.bad_s += now - self.changed_at if self.bad else 0.0
            self.bad, self.changed_at = bad, now
        lasted_s = now - self.changed_at
        if bad:
            if self.bad_s + lasted_s >= after_s:
                self.report(now)
        elif not self.reported:
            if lasted_s >= after_s:
                self.bad_s = 0.0
        elif bad is False and lasted_s >= self._settle_s(after_s):
            self.reported, self.ended_at, self.bad_s = False, now, 0.0

    def report(self, now: float) -> None:
        if not self.reported:
            self.reported, self.ended_at = True, None
            self.reports = [t for t in self.reports if now - t < DAY_S] + [now]
            self.told = dict.fromkeys(self.told, "")

    def warnings(
        self, subject: str, people: Iterable[Person], urgency: Urgency, words: Words, now: float
    ) -> Iterator[Notification]:
        """While it lasts, once a day for each `subject`."""
        if self.reported and self.bad:
            report = f"{subject} {int((now - self.reports[-1]) // DAY_S)}"
            for person in people:
                if self.told.get(_hashed(person)) != report:
                    yield Notification(report, person, urgency, words)

    def all_clears(
        self, subject: str, people: Iterable[Person], words: Words, now: float
    ) -> Iterator[Notification]:
        """For those who had the warning."""
        if self.ended_at is not None and now - self.ended_at < NEWS_S:
            urgency: Urgency = "quiet" if self.quiet else "normal"
            for person in people:
                if _hashed(person) in self.told:
                    yield Notification(f"{subject} over", person, urgency, words)

    def record(self, message: Notification) -> None:
        if message.key.endswith(" over"):
            self.told.pop(_hashed(message.to), None)
        else:
            self.told[_hashed(message.to)] = message.key
            self.quiet = message.urgency == "quiet"

    def _settle_s(self, after_s: float) -> float:
        """Each report within a day doubles the good spell that ends the next, so none flaps."""
        return min(after_s * 2.0 ** min(len(self.reports) - 1, 20), max(MAX_SETTLE_S, after_s))


def _hashed(person: Person) -> str:
    """By URL, so that someone who is the contact of several wearers is told once."""
    return hashlib.sha256(person.url.encode()).hexdigest()[:16]
