"""tests/long does the same many more times."""

from tests.reliability.killing import kill_relay, kill_serve


def test_killing_serve_loses_nothing_and_repeats_nothing(tmp_path):
    assert kill_serve(tmp_path, kills=2)


def test_killing_the_relay_loses_nothing_and_numbers_nothing_twice(tmp_path):
    assert kill_relay(tmp_path, kills=2)
