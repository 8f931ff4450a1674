import os
import random

from tests.reliability.killing import kill_first_start, kill_relay, kill_serve

KILLS = int(os.environ.get("KILLS", "100"))


def test_killing_serve_loses_nothing_and_repeats_nothing(tmp_path):
    kill_first_start(random.Random(KILLS))
    runs = kill_serve(tmp_path, KILLS)
    print(f"{KILLS} kills of serve, {runs} runs")


def test_killing_the_relay_loses_nothing_and_numbers_nothing_twice(tmp_path):
    calls = kill_relay(tmp_path, KILLS)
    print(f"{KILLS} kills of the relay, {calls} calls")
