"""One of two processes. It trains three times: asked to stop, to the end, and losing its peer."""

import functools
import os
import signal
import sys

from jax._src.lib import _jax

from stance_jax.cli import main
from stance_jax.training import loop

# Gloo has no public way to listen on loopback alone.
_jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
)


def run():
    joining = [a for a in sys.argv[1:] if a.startswith(("--coordinator", "--process_"))]
    training = [argument for argument in sys.argv[1:] if argument not in joining]
    advance, signals = loop.Loop._advance, {}

    def signalled(self, state, parts, size, step):
        assert len(parts[0].packed.ids) == 1  # Its own half of the batch.
        if step in signals:  # During a save, the loss would show only after a minute's silence.
            self._recorder._latest.wait()
        if step in signals and "--process_index=1" in joining:
            os.kill(os.getpid(), signals[step])
        return advance(self, state, parts, size, step)

    loop.Loop._advance = signalled
    signals = {3: signal.SIGTERM}
    assert main.run([*training, *joining, "--workdir=whole"]) == 143
    signals = {}
    assert main.run([*training, "--workdir=whole"]) == 0
    signals = {6: signal.SIGKILL}
    sys.argv[1:] = [*training, "--workdir=broken"]
    main.main()


if __name__ == "__main__":
    run()
