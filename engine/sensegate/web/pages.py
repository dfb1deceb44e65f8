"""The pages.

An open page keeps asking for itself, and is sent whole. Nothing is ever queued for a browser,
so one that is slow or stuck holds nothing up.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from sensegate.core.events import CARE_EVENTS, HEALTH_EVENTS
from sensegate.errors import SensegateError
from sensegate.picture.panels import example_panels
from sensegate.web import stored
from sensegate.web.commands import Commands
from sensegate.web.device_list import GROUPS, device_rows, list_devices
from sensegate.web.feed import Feed
from sensegate.web.following import KEPT_EVENTS
from sensegate.web.local_files import LocalFiles
from sensegate.web.mirror import Mirror
from sensegate.web.onboarding import sample_sources
from sensegate.web.rendering import templates
from sensegate.web.stored import ANY_ALARM, EventRecord, HistoryFilter

REFRESH_HEADER = "sensegate-refresh"
REFRESH_S = 0.7  # the server waits, since a browser slows the timers of a tab in the background
FIRST_ROSTER_S = 1.0  # a page that was just opened waits this long for the gateway's first answer


class Pages:
    def __init__(self, files: LocalFiles, mirror: Mirror, feed: Feed, commands: Commands) -> None:
        self._files, self._mirror, self._feed, self._commands = files, mirror, feed, commands

    async def overview(self, request: Request) -> Response:
        await self._prepare(request)
        query, mirror, now = request.query_params, self._mirror, time.monotonic()
        search, page = query.get("search", "")[:200], query.get("page", "")[:9]
        group = query["show"] if query.get("show") in GROUPS else ""
        number = int(page) if page.isdecimal() else 1
        return self._render(
            request,
            "overview",
            incidents=mirror.incidents.cards(now),
            wearers=device_rows(mirror, mirror.wearers, now),
            device_list=list_devices(mirror, search, group, number, now),
            groups=GROUPS,
            group=group,
            sources=list(sample_sources(self._files.config, self._files.config_file, mirror)),
        )

    async def device(self, request: Request) -> Response:
        await self._prepare(request)
        mirror, key = self._mirror, (request.path_params["pipeline"], request.path_params["device"])
        if key not in mirror.device_keys():
            return self._render(request, "absent", 404, pipeline=key[0], name=key[1])
        following = mirror.follow(key, time.monotonic())
        if not following.has_history:
            following.has_history = True
            self._feed.renew_lease()
            with suppress(SensegateError):  # without the store, its timeline starts now
                folder = self._files.config.state_dir
                events = await run_in_threadpool(stored.read_events, folder, key, KEPT_EVENTS)
                following.add_events(events)
        model = mirror.models.get(key[0])
        return self._render(
            request,
            "device",
            row=device_rows(mirror, [key], time.monotonic())[0],
            live=model and following.live(model),
            timeline=model and following.timeline(model, time.time()),
            run=model and following.run(model),
            events=following.events[::-1],
        )

    async def event(self, request: Request) -> Response:
        """An event of an incident shows the whole incident."""
        await self._prepare(request)
        mirror, event_id = self._mirror, request.path_params["id"]
        current = next((each for each in mirror.incidents.all() if each.has_event(event_id)), None)
        record, trouble = None, None
        try:
            folder, wanted_id = self._files.config.state_dir, current.id if current else event_id
            record = await run_in_threadpool(stored.read_record, folder, wanted_id)
        except SensegateError as error:
            trouble = str(error)
        if not record and (event := current.alarm if current else mirror.followed_event(event_id)):
            record = EventRecord(event)
        if not record:
            raise HTTPException(404, trouble or "no such event is stored: it may have aged out")
        event, key = record.event, (record.event.pipeline, record.event.device)
        incident_id = event.details.get("incident", event.id)
        current = next((each for each in mirror.incidents.of(key) if each.id == incident_id), None)
        incident = current or record.incident
        return self._render(
            request,
            "incident" if incident else "event",
            event=incident.alarm if incident else event,
            incident=incident,
            current=current is not None,
            verdict=record.verdict,
            panels=example_panels(record.example) if record.example else [],
            trouble=trouble,
        )

    async def history(self, request: Request) -> Response:
        await self._prepare(request)
        config, wanted, page, trouble = self._files.config, _filter(request), None, None
        try:
            wearers = self._mirror.wearers
            page = await run_in_threadpool(stored.read_page, config.state_dir, wanted, wearers)
        except SensegateError as error:
            trouble = str(error)
        models = self._mirror.models.values()
        types = {name for model in models for name in model.settings().event_types()}
        types |= {*CARE_EVENTS, *HEALTH_EVENTS, "battery_low", wanted.type or ANY_ALARM}
        return self._render(
            request,
            "history",
            wanted=wanted,
            page=page,
            # The store can't say so of an alarm that is older than its record of incidents.
            unanswered={e.id for each in self._mirror.incidents.open() for e in each.events},
            trouble=trouble,
            pipelines=sorted({*config.pipelines, wanted.pipeline or ""} - {""}),
            types=[ANY_ALARM, *sorted(types - {ANY_ALARM})],
        )

    async def download(self, request: Request) -> Response:
        await self._files.refresh()
        folder, wanted = self._files.config.state_dir, _filter(request)
        try:
            file = await run_in_threadpool(stored.export_csv, folder, wanted, self._mirror.wearers)
        except SensegateError as error:
            raise HTTPException(404, str(error)) from error
        headers = {"content-disposition": 'attachment; filename="sensegate-events.csv"'}
        return StreamingResponse(_pieces(file), headers=headers, media_type="text/csv")

    async def gateway(self, request: Request) -> Response:
        await self._prepare(request)
        return self._render(request, "gateway")

    async def banner(self, request: Request) -> Response:
        """Only what every page shows: the link to the gateway, and the open alarms."""
        await self._prepare(request)
        return self._render(request, "base")

    async def error(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        await self._prepare(request)
        return self._render(request, "error", error.status_code, cause=error.detail)

    async def _prepare(self, request: Request) -> None:
        """Pace a page's refreshes, and bring the mirror up to date for it."""
        mirror = self._mirror
        if mirror.note_viewer(time.monotonic()):
            self._feed.renew_lease()
        if REFRESH_HEADER in request.headers:
            await asyncio.sleep(REFRESH_S)
        else:
            deadline = time.monotonic() + FIRST_ROSTER_S
            while (now := time.monotonic()) < deadline and mirror.link(now).level == "checking":
                await asyncio.sleep(0.05)
        await self._files.refresh()

    def _render(self, request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
        mirror, now = self._mirror, time.monotonic()
        html = templates.get_template(f"{name}.html").render(
            request=request,
            mirror=mirror,
            config=self._feed.config,
            link=mirror.link(now),
            row_of=lambda key: device_rows(mirror, [key], now)[0],
            alarms=mirror.incidents.open(),
            receipt=self._commands.message(request),
            unix_now=time.time(),
            **values,
        )
        return HTMLResponse(html, status)


def _filter(request: Request) -> HistoryFilter:
    try:
        return HistoryFilter.of(request.query_params)
    except SensegateError as error:
        raise HTTPException(400, str(error)) from error


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(1 << 16):
            yield piece
