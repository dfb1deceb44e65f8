"""Which reader a file goes to. Its content decides, never its name."""

import re
from pathlib import Path

from sensegate.errors import SensegateError
from sensegate.formats.meanings import channel_named, motion_named
from sensegate.formats.recordings.archives import Content, Folder, Zip
from sensegate.formats.recordings.cells import Table
from sensegate.formats.recordings.csv_file import to_samples
from sensegate.formats.recordings.fit import is_fit, read_fit
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.sensor_files import TABLE_SUFFIXES, sensor_tables
from sensegate.formats.recordings.spool import Spool, SpooledSamples
from sensegate.formats.recordings.table import parse_table
from sensegate.formats.recordings.tcx_gpx import is_xml, read_xml
from sensegate.formats.recordings.wav import is_wav, read_wav

_RUN_SUFFIXES = (".fit", ".tcx", ".gpx")
SUFFIXES = (*TABLE_SUFFIXES, *_RUN_SUFFIXES, ".wav", ".gz", ".zip")

# Files that people try, by their first bytes, and what to do instead.
_AS_CSV = "export the readings as CSV"
_UNREADABLE = {
    rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*\"": f"JSON; {_AS_CSV}",
    rb"SQLite format 3": f"an SQLite database; {_AS_CSV}",
    rb"PAR1": f"a Parquet file; {_AS_CSV}",
    rb"\x89HDF|MATLAB \d|\x93NUMPY": f"an HDF5, MATLAB or NumPy file; {_AS_CSV}",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV UTF-8",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "a document or a picture, not a recording",
    rb"ID3[\x02-\x04]|fLaC|OggS|....ftyp": "compressed audio or video; convert it to WAV",
    rb"7z\xbc\xaf|Rar!|BZh\d|\xfd7zXZ|PK\x03\x04|.{257}ustar": "an archive; unpack it first",
}


def parse_recording(content: Content, options: Options, spool: Spool) -> SpooledSamples:
    if content.is_zip:
        return parse_archive(Zip(content), options, spool)
    return _parse_file(content, options, spool)


def parse_csv(content: Content, spool: Spool) -> Table:
    if content.is_zip and len(names := _recordings(archive := Zip(content))) == 1:
        with archive.open(names[0]) as member:
            return _only_table(member, spool)
    return _only_table(content, spool)


def _only_table(content: Content, spool: Spool) -> Table:
    if content.is_zip or any(is_kind(content.head) for is_kind in (is_fit, is_xml, is_wav)):
        raise SensegateError(f"{content.source} is not a CSV file, so it has no column of labels")
    return _table(content, spool)


def _parse_file(content: Content, options: Options, spool: Spool) -> SpooledSamples:
    if is_fit(content.head):
        return SpooledSamples.of(read_fit(content), spool)
    if is_xml(content.head):
        return SpooledSamples.of(read_xml(content), spool)
    if is_wav(content.head):
        return read_wav(content, spool)
    return to_samples([_table(content, spool)], content.source, options)[0]


def _table(content: Content, spool: Spool) -> Table:
    for start, what in _UNREADABLE.items():
        if re.match(start, content.head[:300], re.DOTALL):
            raise SensegateError(f"{content.source} is {what}")
    return parse_table(content, spool)


def parse_archive(archive: Zip | Folder, options: Options, spool: Spool) -> SpooledSamples:
    """One recording in any wrapping, or one with a file for each sensor."""
    source, names = archive.source, _recordings(archive)
    if any(name.endswith("export_cda.xml") for name in archive.names):
        raise SensegateError(
            f"{source} is an Apple Health export; give a run from its folder workout-routes"
        )
    sounds = [name for name in names if name.lower().endswith(".wav")]
    if sounds and options.names("audio"):
        names = sounds
    if len(names) == 1:
        with archive.open(names[0]) as content:
            return _parse_file(content, options, spool)
    inner = [name.lower().removesuffix(".gz") for name in names]
    if any(name.endswith(_RUN_SUFFIXES) for name in inner) or not (
        any(name.endswith(TABLE_SUFFIXES) for name in inner)
    ):
        advice = "unzip it, and name each" if isinstance(archive, Zip) else "name the files in it"
        raise SensegateError(f"{source} holds {len(names)} recordings; {advice}")
    return to_samples(sensor_tables(archive, names, options, spool), source, options)[0]


def _recordings(archive: Zip | Folder) -> list[str]:
    """Beside another kind of file, a `.txt` file is prose unless it is named after a sensor."""
    names = [name for name in archive.names if name.lower().endswith(SUFFIXES)]
    texts = [Path(name) for name in names if name.lower().endswith(".txt")]
    if not any(motion_named(text.stem) or channel_named(text.stem) for text in texts):
        names = [name for name in names if not name.lower().endswith(".txt")] or names
    return names or archive.names
