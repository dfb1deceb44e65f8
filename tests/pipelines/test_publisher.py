"""What goes out first, on a link whose broker is slow to confirm."""

import json

from sensegate import Event
from sensegate.mqtt.connection import MAX_IN_FLIGHT, Limits
from sensegate.pipelines.config import Config, Pipeline, build_engines
from sensegate.pipelines.publisher import Publisher
from sensegate.storage.durable import DurablePipelines
from tests.wrist import falling

T0 = 1_800_000_000


class UnconfirmingLink:
    accepted, limits = True, Limits()

    def __init__(self):
        self.sent = []

    def publish(self, topic, payload, retain=False):
        self.sent.append((topic, payload))
        return len(self.sent)


def test_an_alarm_goes_out_while_many_states_wait_to_be_confirmed(tmp_path):
    config, link = Config(pipelines={"fall": Pipeline(model="fall")}), UnconfirmingLink()
    pipelines, messages = (
        DurablePipelines(tmp_path, build_engines(config), history_s=60),
        falling(T0),
    )
    for device in range(50):
        pipelines.push("fall", f"other{device}", messages[0], T0 + 1)
    publisher = Publisher(link, config, pipelines)
    publisher.pump()
    states = len(link.sent)
    for second, samples in enumerate(messages, 1):
        pipelines.push("fall", "w1", samples, T0 + second)
    pipelines.poll(T0 + len(messages))
    pipelines.close()
    publisher.pump()
    topic, payload = link.sent[states]
    assert (topic, json.loads(payload)["event_type"]) == ("sensegate/event/fall/w1", "fall")
    assert 0 < states < len(link.sent) <= MAX_IN_FLIGHT


def test_an_alarm_overtakes_other_devices_events_but_not_its_own(tmp_path):
    config, link = Config(pipelines={"fall": Pipeline(model="fall")}), UnconfirmingLink()
    pipelines = DurablePipelines(tmp_path, build_engines(config), history_s=60)
    story = ["silent", "recovered", "fall", "got_up", "fall", "unresponsive", "got_up"]
    backlog = [("silent", f"other{device}") for device in range(50)]
    for second, (event_type, device) in enumerate(backlog + [(each, "w1") for each in story]):
        alarm = event_type in ("fall", "unresponsive")
        pipelines.outbox.add([Event(event_type, "fall", device, T0 + second, "fall@0", {}, alarm)])
    publisher = Publisher(link, config, pipelines)
    publisher.pump()
    for mid, _ in enumerate(link.sent, 1):  # which grows meanwhile
        link.on_delivered(mid, None)
        publisher.pump()
    pipelines.close()
    events = [json.loads(payload) for topic, payload in link.sent if "/event/" in topic]
    assert [event["event_type"] for event in events if event["device"] == "w1"] == story
    assert [event["device"] for event in events[:7]] == ["w1"] * 6 + ["other0"]
    assert len(events) == len(backlog) + len(story)
