"""TCX and GPX, read as a stream. Makers disagree on namespaces, so only local names count."""

import re
from xml.parsers import expat

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings.archives import Content
from sensegate.formats.recordings.dates import iso_seconds
from sensegate.formats.recordings.track import Track

MAX_NESTING = 32
MAX_TAG_BYTES = 2**20

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=<[?!A-Za-z])")
_POINTS = ("trackpoint", "trkpt")
_FIELDS = {
    "time": "t",
    **dict.fromkeys(("cadence", "runcadence", "cad"), "cadence"),
    "speed": "speed",
    **dict.fromkeys(("value", "hr", "heartrate"), "heart_rate"),  # TCX: HeartRateBpm/Value
    **dict.fromkeys(("altitudemeters", "ele"), "altitude"),
    **dict.fromkeys(("distancemeters", "distance"), "distance"),
    **dict.fromkeys(("latitudedegrees", "lat"), "latitude"),
    **dict.fromkeys(("longitudedegrees", "lon"), "longitude"),
}
_OTHER_XML = {
    "healthdata": ("an Apple Health export", "; give a run from its folder workout-routes"),
    "html": ("a web page", "; the download may have needed a login"),
    "kml": ("a KML map", "; export the run as GPX"),
    "workbook": ("a spreadsheet", "; save it as CSV UTF-8"),
}


def is_xml(content: bytes) -> bool:
    return bool(_START.match(content))


def read_xml(content: Content) -> Samples:
    source, given = content.source, 0
    reader = _Reader(source)
    try:
        for chunk in content.chunks():
            # Strava's TCX has white space before the declaration, which XML forbids.
            chunk = chunk if given else chunk[chunk.index(b"<") :]
            reader.parser.Parse(chunk)
            if given - reader.parser.CurrentByteIndex > MAX_TAG_BYTES:
                raise reader.error("a tag or comment is over the limit of 1 MiB")
            given += len(chunk)
        reader.parser.Parse(b"", True)
    except SensegateError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
        raise SensegateError(f"{source} is damaged or cut short: {error}") from error
    return reader.track.samples(reader.sports)


class _Reader:
    def __init__(self, source: str) -> None:
        self.track = Track(source)
        self.sports: list[str] = []
        self.sport = ""
        self.resumed = False
        self.path: list[str] = []
        self.point: dict[str, float] | None = None
        self.text = ""
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = self.end
        self.parser.CharacterDataHandler = self.characters
        self.parser.StartDoctypeDeclHandler = self.doctype

    def error(self, problem: str) -> SensegateError:
        line = self.parser.CurrentLineNumber
        return SensegateError(f"{self.track.source}, line {line}: {problem}")

    def doctype(self, root: str, *_: object) -> None:
        self.check_root(root)
        # It could declare entities that expand without limit, or that fetch a file.
        raise self.error("TCX and GPX have no DOCTYPE; delete that declaration")

    def check_root(self, tag: str) -> None:
        name = tag.rpartition(":")[2].lower()
        if name not in ("trainingcenterdatabase", "gpx"):
            what, advice = _OTHER_XML.get(name, (f"XML of the kind {tag[:40]!r}", ""))
            raise SensegateError(f"{self.track.source} is {what}, not TCX or GPX{advice}")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2].lower()
        if not self.path:
            self.check_root(tag)
        if len(self.path) >= MAX_NESTING:
            raise self.error(f"XML is nested over the limit of {MAX_NESTING} levels")
        self.path.append(name)
        self.text = ""
        if name in ("activity", "trk", "trkseg") and self.point is None:
            self.resumed = True
            self.sport = self.sport if name == "trkseg" else attributes.get("Sport", "")[:40]
        elif name in _POINTS:
            self.point, self.resumed = {"resumed": self.resumed}, False
            for key in ("lat", "lon"):
                self.keep(self.point, key, attributes.get(key, ""))

    def characters(self, text: str) -> None:
        self.text = (self.text + text).lstrip()[:100]

    def end(self, _: str) -> None:
        name = self.path.pop()
        if self.point is None:
            if name == "type" and self.path[-1:] == ["trk"]:
                self.sport = self.text.strip()
        elif name in _POINTS:
            self.track.add(self.point)
            self.sports.append(self.sport)
            self.point = None
        elif name in _FIELDS and (name != "value" or self.path[-1] == "heartratebpm"):
            self.keep(self.point, name, self.text.strip())
        self.text = ""

    def keep(self, point: dict[str, float], name: str, text: str) -> None:
        if not text:
            return
        try:
            value = iso_seconds(text) if name == "time" else float(text)
        except ValueError:
            shown = "" if _FIELDS[name] in ("latitude", "longitude") else f" {text!r}"
            raise self.error(f"can't read the {name}{shown}") from None
        if not point.get(_FIELDS[name]):  # TCX may have a Cadence of 0 beside its RunCadence
            point[_FIELDS[name]] = value
