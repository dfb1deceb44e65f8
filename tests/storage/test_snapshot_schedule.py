import pytest

from sensegate.storage.snapshot_schedule import (
    KEPT_S,
    SNAPSHOT_EVERY_S,
    STREAMS_A_COMMIT,
    Entry,
    SnapshotSchedule,
    longest_journal_bytes,
)


def commits(devices, a_commit, message_bytes, every_s, seconds):
    """After each: its time, the journal, and the messages that a crash would have to run again."""
    schedule, journal, unsaved = SnapshotSchedule(), [], {}
    for seq in range(round(seconds / every_s * devices / a_commit)):
        now = seq * a_commit / devices * every_s
        senders = [(seq * a_commit + n) % devices for n in range(a_commit)]
        schedule.note_changed(senders, seq, now)
        for sender in senders:
            unsaved.setdefault(sender, []).append(seq)
        journal.append(Entry(seq, a_commit * message_bytes, now))
        turns, through = schedule.take_turns(journal[-1]), schedule.take_trim(now)
        assert len(turns) <= STREAMS_A_COMMIT
        schedule.note_saved(turns)
        for device in turns:
            del unsaved[device]
        if through is not None:
            assert all(needed[0] > through for needed in unsaved.values())
            journal = [entry for entry in journal if entry.seq > through]
        yield now, journal, unsaved


@pytest.mark.parametrize("devices", [200, 1000])
def test_a_crowd_takes_turns_so_that_a_crash_repeats_about_half_of_the_journal(devices):
    for _, journal, unsaved in commits(devices, 100, 660, 1, 200):
        assert sum(entry.size for entry in journal) <= longest_journal_bytes(devices) + 66_000
        assert 660 * sum(map(len, unsaved.values())) < 4_100_000 + 20_500 * devices


def test_a_quiet_room_is_saved_by_the_clock_and_its_samples_do_not_pile_up():
    for now, journal, unsaved in commits(1, 1, 100, 60, 86400):
        assert len(unsaved.get(0, ())) * 60 <= SNAPSHOT_EVERY_S
        assert now - journal[0].t <= KEPT_S
