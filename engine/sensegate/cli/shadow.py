"""`sensegate shadow`: where a pipeline's model and its shadow disagree."""

import sqlite3
import time
from collections import Counter
from contextlib import closing
from typing import Annotated, Any

import msgspec
import typer

from sensegate.cli.options import GatewayFile
from sensegate.core.engine import Engine
from sensegate.core.events import iso_time
from sensegate.errors import SensegateError
from sensegate.pipelines.config import build_engines, load_config
from sensegate.shadow.comparison import Disagreement, Side, compare
from sensegate.shadow.runner import DAY_S, shadow_config
from sensegate.shadow.store import FILE_NAME, ShadowStore, run_name
from sensegate.storage.history import reading, stored_verdict
from sensegate.storage.store import Store


def command(
    config: GatewayFile,
    days: Annotated[float | None, typer.Option(min=0, help="Only the last so many days.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each pipeline.")] = False,
) -> None:
    """Show where each pipeline's model and its shadow disagree. The gateway may be running."""
    settings = load_config(config)
    if not settings.shadows():
        raise SensegateError(f"no pipeline in {config} has a `shadow`; see docs/shadow.md")
    engines, shadows = build_engines(settings), build_engines(shadow_config(settings))
    path = settings.state_dir / FILE_NAME
    if not path.exists():
        raise SensegateError("no shadow has run yet: start the gateway, or reload it")
    since = -float("inf") if days is None else time.time() - days * DAY_S
    with reading(settings.state_dir) as store:
        try:
            with closing(ShadowStore(path.parent)) as shadowed:
                for name, shadow in shadows.items():
                    report = _report(engines[name], store, shadow, shadowed, since)
                    print(msgspec.json.encode(report).decode() if as_json else _text(report))
        except sqlite3.Error as error:
            raise SensegateError(f"can't read the events in {path.parent}: {error}") from error


def _report(
    first: Engine, store: Store, shadow: Engine, shadowed: ShadowStore, since: float
) -> dict[str, Any]:
    run, rows, shared, seconds, devices = run_name(shadow), [], [], 0.0, 0
    for device, spans in shadowed.spans(run).items():
        spans = [(max(start, since), end) for start, end in spans if end >= since]
        payloads = store.history(pipeline=first.pipeline, device=device)
        one = Side([msgspec.json.decode(text) for text in payloads], first.settings)
        found = compare(one, Side(shadowed.events(run, device), shadow.settings), spans)
        rows += [_row(device, each, store) for each in found.disagreements]
        shared += [] if found.shared is None else [found.shared]
        seconds += sum(end - start for start, end in spans)
        devices += bool(spans)
    return {
        "pipeline": first.pipeline,
        "model": first.bundle.id,
        "shadow": shadow.bundle.id,
        "devices": devices,
        "seconds": round(seconds, 3),
        "shared_events": sum(shared) if shared else None,
        "disagreements": sorted(rows, key=lambda row: row["t"]),
    }


def _row(device: str, found: Disagreement, store: Store) -> dict[str, Any]:
    verdict = stored_verdict(store, found.first) if found.first else None
    return {"device": device, **found._asdict(), "answer": verdict and verdict.answer}


def _text(report: dict[str, Any]) -> str:
    rows, seconds = report["disagreements"], report["seconds"]
    title = f"{report['pipeline']}: {report['model']} beside its shadow {report['shadow']}"
    if not report["devices"]:
        return f"{title}\nThis shadow has scored nothing yet. The gateway's log says if it fails."
    if report["shared_events"] is None:
        share = sum(row["seconds"] for row in rows) / seconds if rows else 0.0
        summary = f"They disagree for {share:.1%} of the time."
    else:
        missed = Counter(row["answer"] or "unanswered" for row in rows if row["first"])
        answers = ", ".join(f"{count} {answer}" for answer, count in missed.most_common())
        summary = (
            f"Both: {report['shared_events']}. "
            f"Only the first: {missed.total()}{f' ({answers})' if missed else ''}. "
            f"Only the shadow: {len(rows) - missed.total()}."
        )
    watched = f"Compared over {seconds / 3600:.2f} h, from {report['devices']} device(s)."
    return "\n".join([title, *map(_line, rows), f"{watched} {summary}"])


def _line(row: dict[str, Any]) -> str:
    sides = f"first: {_said(row['first']):<16} shadow: {_said(row['shadow']):<16}"
    remark = f"for {row['seconds']:.0f} s" if row["seconds"] else row["answer"] or ""
    return f"  {iso_time(row['t'])}  {row['device']:<12} {sides} {remark}".rstrip()


def _said(event: dict[str, Any] | None) -> str:
    if event is None:
        return "-"
    number = next((event[key] for key in ("value", "speed", "score") if key in event), None)
    word = event.get("activity", event["event_type"])
    word = word if word.isprintable() else repr(word)
    return word if number is None else f"{word} {number:.3g}"
