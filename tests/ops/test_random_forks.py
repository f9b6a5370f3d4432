"""The library's generator in forked processes."""

import json
import subprocess
import sys

PROGRAM = """
import json, os, signal, threading, warnings
import typedtensor as tt

warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads

def draw():
    return tt.rand(2, dtype=float).tolist()

def forked(work):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        signal.alarm(20)
        os.write(writer, json.dumps(work()).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    return json.loads(os.read(reader, 4096))

draw()
tt.set_rng_state(tt.get_rng_state())
unseeded = [forked(draw), forked(draw), *forked(lambda: [forked(draw), forked(draw)]), draw()]
seeded = []
for _ in range(2):
    tt.manual_seed(3)
    seeded += [forked(draw), draw()]

stop = threading.Event()
def keep_drawing():
    while not stop.is_set():
        tt.randn(200_000)
threading.Thread(target=keep_drawing, daemon=True).start()
busy = [forked(draw) for _ in range(5)]
stop.set()
print(json.dumps([unseeded, seeded, busy]))
"""


def test_children_differ_unless_the_run_is_seeded_and_never_wait_for_a_drawing_thread():
    printed = subprocess.run([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, check=True)
    unseeded, seeded, busy = json.loads(printed.stdout)
    assert len(set(map(tuple, unseeded))) == 5
    assert seeded == [seeded[0]] * 4
    assert len(busy) == 5
