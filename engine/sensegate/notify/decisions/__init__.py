"""Who is told what, and when. No I/O, clock or threads.

Nothing is queued. At each turn, every case and every trouble lists the messages that it wants sent
now, less those already delivered. So a failed message is tried again in up-to-date words, and one
that an answer has made needless is never sent.
"""
