import json

import numpy as np
import pytest

from sensegate.errors import RefusedError

NOW = 1_798_200_000.0


def decoded(source, topic, payload):
    """{device: {channel or "t": list}}, with None for an absent value."""
    if not isinstance(payload, str | bytes):
        payload = json.dumps(payload)
    devices = source.decode(topic, payload.encode() if isinstance(payload, str) else payload, NOW)
    merged = {}
    for device, samples in reversed(devices):  # of a device's several parts, the first gives `t`
        merged[device] = merged.get(device, {}) | _plain(samples)
    return dict(reversed(merged.items()))


def _plain(samples):
    columns = dict(zip(samples.channels, samples.values.T, strict=True))
    columns |= {} if samples.t is None else {"t": samples.t}
    return {
        name: [None if np.isnan(value) else round(value, 6) for value in column.tolist()]
        for name, column in columns.items()
    }


def refusal(source, topic, payload):
    with pytest.raises(RefusedError) as caught:
        decoded(source, topic, payload)
    return caught.value
