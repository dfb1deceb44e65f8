"""The tables of an archive or a folder that has a file for each sensor."""

import logging
from dataclasses import replace
from pathlib import PurePosixPath

from sensegate.errors import SensegateError
from sensegate.formats.meanings import plain
from sensegate.formats.recordings.archives import Content, Folder, Zip
from sensegate.formats.recordings.cells import Table
from sensegate.formats.recordings.options import Options
from sensegate.formats.recordings.route import position_columns
from sensegate.formats.recordings.spool import Spool
from sensegate.formats.recordings.table import MAX_LINE_BYTES, parse_table
from sensegate.formats.vocabulary import SERIES_KEYS

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def sensor_tables(
    archive: Zip | Folder, names: list[str], options: Options, spool: Spool
) -> list[Table]:
    """Of a file whose header has nothing that is wanted, only the first lines are parsed."""
    names = [name for name in names if name.lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)]
    tables, skipped = [], []
    for name in names:
        context = PurePosixPath(name.removesuffix(".gz")).stem
        with archive.open(name) as content:
            if (head := _head(content, spool)) is None:
                continue
            head = replace(head, context=context, part=name)
            if _is_wanted(head, options):
                tables.append(replace(parse_table(content, spool), context=context, part=name))
            else:
                skipped.append(head)
    if not tables and not skipped:
        raise SensegateError(f"{archive.source} has no table with a header and rows")
    return tables or skipped  # so that the refusal can list their columns


def _head(content: Content, spool: Spool) -> Table | None:
    """The table of a file's first lines, if they make one."""
    if len(content.head.strip().splitlines()) < 2:
        return None  # a sensor that gave nothing leaves an empty file, or a header
    end = content.head.find(b"\n", MAX_LINE_BYTES)
    try:
        return parse_table(Content.of(content.head[: end + 1 or None], content.source), spool)
    except SensegateError as error:
        if not content.source.lower().endswith(".txt"):  # which may well be prose
            log.warning("%s; the file is left out", error)
        return None


def _is_wanted(table: Table, options: Options) -> bool:
    if options.columns:
        return True  # the user may mean any file's column
    if options.names("speed") and position_columns(table):
        return True
    for column in table.columns:
        meaning = column.meaning
        is_channel = meaning and meaning.channel != "t" and not options.skips(meaning.channel)
        has_series = plain(column.name) in SERIES_KEYS and table.find("value", "state")
        if is_channel or has_series or options.names(column.name.lower()):
            return True
    return False
