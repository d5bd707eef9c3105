"""A worker process. It talks over its standard input and output, and ends when they close."""

import ctypes
import faulthandler
import gc
import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO

from da3d_bench.errors import Da3dError
from da3d_bench.sweeps.messages import JobResult

PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":
        # This ends even a job that is stuck in native code, holding the interpreter's lock.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    faulthandler.enable()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a plugin reads or prints must not touch the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(incoming, inbox), daemon=True).start()

    def send(message: object) -> None:
        try:
            pickle.dump(message, outgoing)
            outgoing.flush()
        except OSError:
            os._exit(1)

    # Collecting while torch is imported, or among its objects afterwards, only costs time.
    gc.disable()
    from da3d_bench.sweeps.runner import Runner

    try:
        runner = Runner(*pickle.loads(inbox.get()))
    except Da3dError as error:
        send(JobResult("stop", str(error), spoils_worker=True))
        return
    gc.freeze()
    gc.enable()
    send(JobResult("done"))
    tasks = {}
    while True:
        order, data = pickle.loads(inbox.get())
        if data:
            tasks[order.task] = pickle.loads(data)
        del data
        send(runner.run(order, tasks[order.task], send))


def _listen(incoming: BinaryIO, inbox: SimpleQueue[bytes]) -> None:
    try:
        while True:
            inbox.put(pickle.load(incoming))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
