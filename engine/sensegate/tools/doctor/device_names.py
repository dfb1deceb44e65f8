"""Where a message says which device it is from: in its payload, or in a level of its topic."""

from sensegate.formats.meanings import motion_named, plain, recognise
from sensegate.formats.vocabulary import DEVICE_KEYS, GENERIC_LEVELS
from sensegate.tools.doctor.leaves import Leaf, Steps


def device_key(messages: list[dict[Steps, Leaf]]) -> Leaf | None:
    """The first message's leaf for the best key that names the sender in every message."""
    found: list[tuple[int, int, int, Leaf]] = []
    for steps, leaf in messages[0].items():
        ids = [each[steps].value for each in messages if steps in each]
        always_one = steps and "*" not in steps and len(ids) == len(messages)
        if always_one and (rank := _rank(steps, ids)) is not None:
            found.append((rank, len(steps), len(found), leaf))
    return min(found)[-1] if found else None


def _rank(steps: Steps, ids: list[object]) -> int | None:
    if not all(type(each) in (str, int) and each != "" for each in ids):
        return None
    key = plain(steps[-1])
    for name in (plain("".join(steps[-2:])), key):  # `device.id` is as good as `device_id`
        if name in DEVICE_KEYS:
            return DEVICE_KEYS.index(name)
    # A message's own id hardly repeats, and a lone small number is the index of a component.
    repeats = len(set(ids)) <= 0.8 * len(ids)
    is_index = len(set(ids)) == 1 and str(ids[0]).isdigit() and len(str(ids[0])) == 1
    is_sender = key == "id" and len(steps) == 1 and repeats and not is_index
    return len(DEVICE_KEYS) if is_sender else None


def device_level(topic: str) -> int:
    """From the end, the last level that says more than what is sent: `den` in `den/co2/state`."""
    levels = topic.split("/")
    return next((-n for n, level in enumerate(levels[::-1], 1) if not _is_generic(level)), -1)


def subject(topic: str) -> str:
    """The level that names a channel or a motion sensor, such as `co2` in `den/co2/state`."""
    levels = [level for level in topic.split("/") if plain(level) not in GENERIC_LEVELS]
    return levels[-1] if levels and _is_generic(levels[-1]) else ""


def _is_generic(level: str) -> bool:
    if not plain(level) or plain(level) in GENERIC_LEVELS:
        return True
    meaning = recognise(level)
    # A lone letter, or a word such as `acc1`, is more likely a device's name.
    names_channel = meaning is not None and meaning.channel != "t" and len(level) > 1
    return names_channel or (level.isalpha() and motion_named(level) is not None)
