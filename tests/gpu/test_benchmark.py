"""How ``benchmarks.gpu`` times a training step."""

import time

import torch

from benchmarks.gpu import step_seconds


def test_a_fast_column_and_a_slow_one_meet_the_same_batches():
    fast, slow = [], []
    calls = [lambda: fast.append(None), lambda: slow.append(time.sleep(0.02))]
    times = step_seconds(calls, 2, 3, torch.device("cpu"))
    assert len(fast) == len(slow) == 6
    assert [len(each) for each in times] == [2, 2]
    assert min(times[1]) > 0.01
