"""The doctor's findings as YAML: comments on each topic, and then a config."""

from collections import Counter
from collections.abc import Iterator

import yaml

from sensegate.core.channels import AXES, CHANNELS
from sensegate.formats.mapping import Mapping
from sensegate.formats.topic_filters import wildcards
from sensegate.logs import printable
from sensegate.model.bundle import load_bundle
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.listening import Heard
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.config import Config
from sensegate.tools.doctor import measuring
from sensegate.tools.doctor.measuring import Arrival
from sensegate.tools.doctor.prescribing import prescribe
from sensegate.tools.doctor.recognising import Trial, attempt, recognise
from sensegate.tools.doctor.traffic import Traffic

MAX_LISTED = 20
_SILENCE = (
    "No samples were heard. Check that the device publishes to this broker, and that this user",
    "may read its topics. A room sensor may report only every few minutes: try --seconds 330.",
)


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
            unread = ["PROBLEM: no pipeline in your config subscribes to this"] if config else []
            lines += [*(_row("config", each) for each in verdicts or unread), ""]
        else:
            others += [f"  {topic}: {_excerpt(messages[-1])}"]
            others += [f"  {_row('config', each)}" for each in verdicts if "PROBLEM" in each]
    if others:
        lines += ["No samples were recognised in:", *_shortened(others), ""]
    if traffic.overflowed:
        lines += ["There was too much to keep: narrow it down with --topic.", ""]
    document = prescribe(broker, prefix, trials)
    if document is None:
        lines += ["No shipped model can use this traffic as it is."] if trials else _SILENCE
    # A sender's text must not end its comment, or drive the terminal.
    comments = "".join(f"# {printable(line[:400])}".rstrip() + "\n" for line in lines)
    if document is None:
        return comments
    return comments + yaml.safe_dump(document, sort_keys=False, default_flow_style=None)


def _topic(trial: Trial, min_rate_hz: float) -> Iterator[str]:
    form = trial.source.format
    yield _row("format", form if isinstance(form, str) else "a mapping, guessed from its keys")
    for device, arrivals in list(trial.devices.items())[:MAX_LISTED]:
        yield _row("device", device)
        yield _row("channels", _channels(arrivals, form))
        yield from _health(arrivals, min_rate_hz)
    if len(trial.devices) > MAX_LISTED:
        yield _row("device", f"and {len(trial.devices) - MAX_LISTED} more")
    yield from (_row("refused", each) for each in _refusals(trial))


def _channels(arrivals: list[Arrival], form: str | Mapping) -> str:
    """Each channel with the unit that it seems to be sent in."""
    units = {name: channel.unit for name, channel in CHANNELS.items()}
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


def _refusals(trial: Trial) -> list[str]:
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
    return message.payload[:60].decode(errors="replace") + "..." * (len(message.payload) > 60)


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - MAX_LISTED
    return [*lines[:MAX_LISTED], f"  and {rest} more"] if rest > 0 else lines
