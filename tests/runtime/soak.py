"""Train through interrupts and forks, and compare every step with an undisturbed run.

The seed fixes the work and the delays, but where a signal lands is up to the machine. So nothing
here depends on time, apart from a generous limit after which a process counts as hung.
"""

import argparse
import faulthandler
import os
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import typedtensor as tt
from typedtensor import nn
from typedtensor.nn import functional as F

HUNG_SECONDS = 600


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(4, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=1, groups=16),
            nn.MaxPool2d(2),
        )
        self.norm, self.mix, self.head = nn.LayerNorm(256), nn.Linear(256, 256), nn.Linear(256, 10)

    def __call__(self, x):
        x = self.norm(self.images(x).flatten(2))
        x = x + F.dropout(F.gelu(self.mix(x)), 0.1)
        return self.head(x.mean(1))


class Training:
    def __init__(self, seed):
        tt.manual_seed(seed)
        self.seed, self.model = seed, Network()
        self.optimizer = tt.optim.Adam(self.model.parameters())
        self.x, self.y = tt.randn(16, 4, 32, 32), tt.arange(16) % 10

    def snapshot(self):
        weights = {name: value.copy() for name, value in self.model.state_dict().items()}
        return weights, self.optimizer.state_dict()

    def restore(self, snapshot):
        self.model.load_state_dict(snapshot[0])
        self.optimizer.load_state_dict(snapshot[1])

    def step(self, number):
        """Take a step, and give a digest of all that it computed."""
        tt.manual_seed(self.seed + number)
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.model(self.x), self.y)
        loss.backward()
        self.optimizer.step()
        with tt.no_grad():
            # Products in double precision go to BLAS, with or without Numba.
            wide = self.model.mix.weight.astype(tt.float64)
            results = [loss, wide @ wide, wide[:64] @ wide[:, :64]]
        results += self.model.state_dict().values()
        return sha256(b"".join(x.detach().numpy().tobytes() for x in results)).hexdigest()


class Alarm:
    """Ctrl-C after a delay."""

    def __init__(self):
        self.is_set = self.rang = False
        signal.signal(signal.SIGALRM, self.ring)

    def ring(self, *_):
        if self.is_set:
            self.is_set, self.rang = False, True
            raise KeyboardInterrupt

    def interrupts(self, work, delay):
        self.rang = False
        try:
            self.is_set = True
            signal.setitimer(signal.ITIMER_REAL, delay)
            work()
            self.is_set = False
        except KeyboardInterrupt:
            return True
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert not self.rang, "an interrupt was swallowed"
        return False


def settings():
    return tt.is_grad_enabled(), np.geterr()


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if "numpy" in found["filepath"]}


def in_child(work):
    """Fork, and give what `work` returns there."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            faulthandler.register(signal.SIGALRM, chain=True)
            signal.alarm(HUNG_SECONDS // 2)
            os.write(writer, work().encode())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        answer = pipe.read()
    assert os.waitpid(child, 0)[1] == 0, "a child hung or crashed"
    return answer


def disturbed_step(training, number, delays, interrupts, alarm, checkpoint):
    """The step's digest in this process and in a child, and how long it took."""
    snapshot, usual, blas = training.snapshot(), settings(), blas_threads()
    while interrupts:
        if alarm.interrupts(lambda: training.step(number), next(delays)):
            interrupts -= 1
            assert settings() == usual, f"an interrupt left {settings()}"
            if not interrupts:  # as a user's handler would
                state = {"model": training.model, "optimizer": training.optimizer}
                tt.save_checkpoint(checkpoint, **state)
                tt.load_checkpoint(checkpoint, **state)
        training.restore(snapshot)
    assert blas_threads() == blas, "BLAS lost its threads"

    def step_again():
        training.restore(snapshot)
        digest = training.step(number)
        assert blas_threads() == blas, "BLAS lost its threads in a child"
        return digest

    def timed_step():
        start = time.perf_counter()
        return training.step(number), time.perf_counter() - start

    with ThreadPoolExecutor(1) as background:
        outcome = background.submit(timed_step)
        time.sleep(next(delays))
        childs = in_child(step_again)
        digest, seconds = outcome.result()
    return digest, childs, seconds


def soak(interrupts, forks, seed):
    tt.set_num_threads(2)
    threadpool_limits(2, "blas")
    rng, alarm, training = random.Random(seed), Alarm(), Training(seed)
    quickest, digests = 0.5, []
    delays = iter(lambda: rng.uniform(1e-6, quickest), None)
    # This run goes first, so that it is also disturbed while Numba loads.
    with tempfile.TemporaryDirectory() as folder:
        for number in range(forks):
            faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
            share = len(range(number, interrupts, forks))
            *both, seconds = disturbed_step(
                training, number, delays, share, alarm, f"{folder}/checkpoint"
            )
            quickest = min(quickest, seconds)
            digests.append(both)
    training = Training(seed)
    for number, both in enumerate(digests):
        assert both == [training.step(number)] * 2, f"step {number} differs"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interrupts", type=int, default=2000)
    parser.add_argument("--forks", type=int, default=200, help="one for each step")
    parser.add_argument("--seed", type=int, default=0)
    options, ignored = parser.parse_args(), []
    warnings.simplefilter("error", RuntimeWarning)  # such as that Numba has been given up
    warnings.filterwarnings("ignore", ".*multi-threaded, use of fork", DeprecationWarning)
    sys.unraisablehook = threading.excepthook = ignored.append
    soak(**vars(options))
    assert not ignored, ignored
    print(f"exact after {options.interrupts} interrupts and {options.forks} forks")


if __name__ == "__main__":
    main()
