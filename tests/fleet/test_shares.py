from hypothesis import given
from hypothesis import strategies as st

from sensegate.fleet.leases import Found, LeaseRecord
from sensegate.fleet.shares import Shares

LEASE_S = 4


def found(*owners, revision=1):
    return [Found(LeaseRecord(owner=owner), revision) for owner in owners]


@given(st.integers(1, 20), st.lists(st.sets(st.sampled_from("abcde"), min_size=1), max_size=4))
def test_any_comings_and_goings_end_in_even_shares(partitions, crews):
    records, workers, now = found(*[None] * partitions), {}, 0
    for crew in crews:
        workers = {
            name: workers.get(name) or (Shares(name, LEASE_S), set()) for name in sorted(crew)
        }
        for _ in range(4 * LEASE_S):
            now += 1
            for name, (shares, held) in workers.items():
                for other in workers:
                    shares.hear(other, now)
                wanted, surplus = shares.plan(records, held, now)
                assert not any(set(wanted) & theirs for _, theirs in workers.values())
                held.update(wanted)
                for number in held:
                    owner = None if number in surplus else name
                    records[number] = Found(LeaseRecord(owner=owner), records[number].revision + 1)
                held.difference_update(surplus)
        sizes = [len(held) for _, held in workers.values()]
        assert sum(sizes) == partitions
        assert max(sizes) - min(sizes) <= 1


def test_time_in_which_nobody_could_renew_does_not_count():
    shares = Shares("a", LEASE_S)
    assert shares.plan(found("b"), [], 0) == ([], [])
    shares.excuse()
    assert shares.plan(found("b"), [], 10) == ([], [])
    assert shares.plan(found("b"), [], 10 + LEASE_S) == ([0], [])


def test_the_share_of_a_worker_that_takes_none_is_not_left_unwatched():
    shares, plans = Shares("a", LEASE_S), []
    for now in (0, LEASE_S + 1):
        shares.hear("b", now)
        plans.append(shares.plan(found("a", None), [0], now))
    assert plans == [([], []), ([1], [])]
