"""The doctor's findings as YAML: comments on each topic, and then a config."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import yaml

from sensegate.core.channels import AXES, CHANNELS
from sensegate.formats.mapping import Mapping
from sensegate.formats.meanings import Match
from sensegate.formats.rival_sensors import rank_sender
from sensegate.formats.topic_filters import wildcards
from sensegate.formats.vocabulary import ROOM_CHANNELS
from sensegate.logs import printable
from sensegate.model.bundle import load_bundle
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.listening import Heard
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.config import Config
from sensegate.tools.doctor import measuring
from sensegate.tools.doctor.device_names import subject
from sensegate.tools.doctor.guessing import offers
from sensegate.tools.doctor.leaves import Leaf, Steps, leaves
from sensegate.tools.doctor.measuring import Arrival
from sensegate.tools.doctor.prescribing import prescribe
from sensegate.tools.doctor.recognising import FormatTrial, attempt, parse, recognise
from sensegate.tools.doctor.traffic import Traffic

MAX_LISTED = 20
_SILENCE = (
    "Nothing was heard. Check that the device publishes to this broker, and that this user",
    "may read its topics. A room sensor may report only every few minutes: try --seconds 330.",
)
_UNREAD = (
    "Messages were heard, but none could be read. If one above is from your sensor, say where its",
    "channels are with a mapping (docs/devices.md), or have the device send JSON with plain names.",
)
_NO_USE = ("No shipped model can use this traffic as it is.",)


def report(traffic: Traffic, broker: Broker, config: Config | None = None) -> str:
    """With a `config`, also say what it makes of each topic."""
    prefix = config.prefix if config else "sensegate"
    min_rate_hz = load_bundle("fall").manifest.min_rate_hz
    lines: list[str] = []
    trials, others = {}, []
    for topic, messages in sorted(traffic.topics.items()):
        trial = recognise(messages, Topics(prefix).samples())
        verdicts = list(_verdicts(config, messages)) if config else []
        if trial and (trial.devices or trial.refusals):
            trials[topic] = trial
            lines += [f"{topic}: {_count(traffic.counts[topic])}", *_topic(trial, min_rate_hz)]
            lines += _unused(trial, messages)
            unread = ["PROBLEM: no pipeline in your config subscribes to this"] if config else []
            lines += [*(_row("config", each) for each in verdicts or unread), ""]
        else:
            rows = [*_unread(messages), *(_row("config", it) for it in verdicts if "PROBLEM" in it)]
            others.append([f"  {topic}: {_excerpt(messages[-1])}", *(f"  {row}" for row in rows)])
    lines += _rivals(trials)
    if others:
        lines += ["No samples were recognised in:", *_shortened(others), ""]
    if traffic.overflowed:
        lines += ["There was too much to keep: narrow it down with --topic.", ""]
    document = prescribe(broker, prefix, trials, traffic.topics)
    if document is None:
        lines += _NO_USE if trials else _UNREAD if others else _SILENCE
    # A sender's text must not break out of its comment, or send codes to the terminal.
    comments = "".join(f"# {printable(line[:400])}".rstrip() + "\n" for line in lines)
    if document is None:
        return comments
    return comments + yaml.safe_dump(document, sort_keys=False, default_flow_style=None)


def _topic(trial: FormatTrial, min_rate_hz: float) -> Iterator[str]:
    form = trial.source.format
    yield _row("format", form if isinstance(form, str) else "a mapping, guessed from its keys")
    for device, arrivals in list(trial.devices.items())[:MAX_LISTED]:
        yield _row("device", device)
        yield _row("channels", _channels(arrivals, form))
        yield from _health(arrivals, min_rate_hz)
    if len(trial.devices) > MAX_LISTED:
        yield _row("device", f"and {len(trial.devices) - MAX_LISTED} more")
    yield from (_row("refused", each) for each in _refusals(trial))


def _unused(trial: FormatTrial | None, messages: list[Heard]) -> list[str]:
    """The values that look like a channel and aren't read as one."""
    form = trial.source.format if trial else None
    found = [] if form == "native" else offers(_leaves(messages[:20]))
    if isinstance(form, Mapping):
        used = {path for field in form.fields().values() for path in field.paths}
        paths = [offer.leaf.path for offer in found if offer.leaf.path not in used]
    else:
        paths = [offer.leaf.path for offer in found if offer.meaning.match is Match.DOUBTFUL]
    if paths == ["."]:
        return [_row("unused", "by its name, this is not a reading of the room or the wearer")]
    return [_row("unused", ", ".join(paths))] if paths else []


def _unread(messages: list[Heard]) -> list[str]:
    """What would help to write a mapping for a topic that nothing reads."""
    found = _leaves(messages[-1:])
    paths = [
        it.path for each in found for it in each.values() if it.steps and it.number is not None
    ]
    return _unused(None, messages) + ([_row("numbers", ", ".join(paths))] if paths else [])


def _leaves(messages: list[Heard]) -> list[dict[Steps, Leaf]]:
    return [leaves(document, subject(messages[0].topic)) for document, _ in parse(messages)]


def _rivals(trials: dict[str, FormatTrial]) -> list[str]:
    """Where two topics give one room the same channel, which of them the config below uses."""
    topics: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for topic, trial in sorted(trials.items(), key=lambda item: rank_sender(0, item[0])):
        by_last_level = list(trial.devices) == topic.split("/")[-1:]  # these get distinct names
        for device, arrivals in () if by_last_level else trial.devices.items():
            for channel in set(ROOM_CHANNELS).intersection(measuring.channels(arrivals)):
                topics[device, channel].append(topic)
    lines = [
        f"{device} takes its {channel} from {first}, and not from {', '.join(rest)}."
        for (device, channel), (first, *rest) in sorted(topics.items())
        if rest
    ]
    return [*lines[:MAX_LISTED], ""] if lines else []


def _channels(arrivals: list[Arrival], form: str | Mapping) -> str:
    """Each channel with the unit that it seems to be sent in."""
    units = {name: channel.unit for name, channel in CHANNELS.items() if channel.unit}
    if isinstance(form, Mapping):
        units |= {name: field.unit for name, field in form.fields().items() if field.unit}
    units |= measuring.apparent_units(arrivals)
    names = measuring.channels(arrivals)
    return ", ".join(f"{name} ({units[name]})" if name in units else name for name in names)


def _health(arrivals: list[Arrival], min_rate_hz: float) -> Iterator[str]:
    if all(arrival.at is None for arrival in arrivals):
        yield _row("rate", "only a retained message, which the gateway won't use; listen longer")
    else:
        needed_hz = min_rate_hz if set(AXES) <= set(measuring.channels(arrivals)) else 0.0
        yield _row("rate", _rate(measuring.rate_hz(arrivals), needed_hz))
        yield _row("clock", measuring.clock(arrivals))
    if gravity := measuring.gravity(arrivals):
        yield _row("gravity", gravity)
    yield from (_row("values", f"PROBLEM: {each}") for each in measuring.impossible(arrivals))


def _rate(rate_hz: float | None, needed_hz: float) -> str:
    if rate_hz is None:
        return "too few messages to tell"
    text = f"{rate_hz:.3g} Hz" if rate_hz >= 0.95 else f"a sample every {1 / rate_hz:.0f} s"
    slow = rate_hz < 0.98 * needed_hz
    return f"PROBLEM: {text}; falls need {needed_hz:g} Hz or more" if slow else text


def _refusals(trial: FormatTrial) -> list[str]:
    """An example of each reason."""
    counts = Counter[str]()
    for (reason, _), count in trial.refusals.items():
        counts[reason] += count
    examples = dict(trial.refusals.keys())
    return [f"{_count(count)}: {examples[reason]}" for reason, count in counts.most_common()]


def _verdicts(config: Config, messages: list[Heard]) -> Iterator[str]:
    for name, source, topic_filter in config.routes():
        if wildcards(topic_filter, messages[0].topic) is None:
            continue
        trial = attempt(source, messages)
        yield from (f"PROBLEM: {name} refuses {each}" for each in _refusals(trial))
        for device, arrivals in list(trial.devices.items())[:MAX_LISTED]:
            yield _verdict(name, device, arrivals, config.pipelines[name].allow)


def _verdict(name: str, device: str, arrivals: list[Arrival], allow: frozenset[str] | None) -> str:
    if allow is not None and device not in allow:
        return f"PROBLEM: {device} is not on the allow-list of {name}"
    if units := measuring.apparent_units(arrivals):
        seen = ", ".join(f"{channel} in {unit}" for channel, unit in units.items())
        return f"PROBLEM: {name} gets {seen}, which it won't convert"
    return f"{name} reads {', '.join(measuring.channels(arrivals))} from {device}"


def _row(label: str, text: str) -> str:
    return f"  {label:<9}{text}"


def _count(messages: int) -> str:
    return f"{messages} message{'s' * (messages != 1)}"


def _excerpt(message: Heard) -> str:
    text = message.payload[:60].decode(errors="replace")
    if "\ufffd" in text[:-3] or "\0" in text:
        return f"{len(message.payload)} bytes that aren't text: {message.payload[:20].hex(' ')}"
    return text + "..." * (len(message.payload) > 60)


def _shortened(topics: list[list[str]]) -> list[str]:
    """The lines of the first topics. Those with more to say are likelier to be a sensor's."""
    shown = sorted(topics, key=len, reverse=True)[:MAX_LISTED]
    rest = len(topics) - len(shown)
    return [line for lines in shown for line in lines] + [f"  and {rest} more"] * (rest > 0)
