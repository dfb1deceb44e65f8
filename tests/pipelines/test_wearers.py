import pytest

from sensegate import SensegateError
from sensegate.pipelines.config import load_config

PIPELINES = "pipelines: {fall: {model: fall}, hall: {model: occupancy, allow: [east]}}\n"
URL = "ntfys://bob:hunter2@ntfy.example/hunter2"


def load(folder, wearers):
    (folder / "gateway.yaml").write_text(f"{PIPELINES}wearers:\n  {wearers}\n".replace("URL", URL))
    return load_config(folder / "gateway.yaml")


def test_contacts_are_named_and_their_urls_are_never_shown(tmp_path):
    config = load(
        tmp_path, "Ann: {device: fall/w1, ask: URL, contacts: [{name: Bob, url: URL}, URL]}"
    )
    ann = config.wearers["Ann"]
    assert (ann.key, ann.next_contact_s) == (("fall", "w1"), 120)
    assert [(c.name, c.url) for c in ann.named_contacts()] == [("Bob", URL), ("Contact 2", URL)]
    assert "hunter2" not in repr(config) + repr(ann.named_contacts())


@pytest.mark.parametrize(
    ("wearers", "words"),
    [
        ("Ann: {device: w1, contacts: [URL]}", "such as fall/w1"),
        ("Ann: {device: fall/+, contacts: [URL]}", "device id"),
        ("Ann: {device: falls/w1, contacts: [URL]}", "the pipelines are fall, hall"),
        ("Ann: {device: hall/west, contacts: [URL]}", "`allow` leaves out"),
        ("Ann: {device: fall/w1, ask: URL}", "needs `contacts`"),
        ("Ann: {device: fall/w1, contacts: [hunter2]}", "contacts"),
        ("Ann: {device: fall/w1, contacts: [{name: Ann, url: URL}]}", "under `ask`"),
        ("Ann: {device: fall/w1, contacts: [&b {name: B, url: URL}, *b]}", "name of its own"),
        ("{Ann: &a {device: fall/w1, contacts: [URL]}, Eve: *a}", "Ann and Eve both wear"),
    ],
)
def test_a_mistake_that_would_leave_someone_unwatched_is_refused(tmp_path, wearers, words):
    with pytest.raises(SensegateError, match=words) as refusal:
        load(tmp_path, wearers)
    assert "hunter2" not in str(refusal.value)
