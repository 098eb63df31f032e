"""Runs shards on a Dask cluster. A shard is numeric tables, with names only for a user's layers."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from analyzer.errors import AnalyzeError, InputError, UsageError
from analyzer.running import compiled
from analyzer.running.job import Job, Outcome, interpret
from analyzer.version import VERSION

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 60
POLL_SECONDS = 1


def run_shard(shard: Job, version: str) -> Outcome:
    if version != VERSION:
        raise InputError(f"A worker has analyze {VERSION}, and this is {version}.")
    return compiled.run_compiled(shard) if compiled.is_possible() else interpret(shard)


def run_on_cluster(
    shards: list[Job], address: str, notify: Callable[[str], None]
) -> Iterator[Outcome]:
    """The shards' outcomes, in order. Dask reruns those of a worker that dies."""
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError(
            "--scheduler needs compaction-analyzer installed with its `cluster` extra."
        ) from error
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client, warnings.catch_warnings():
        # A shard travels inside its task, so that the scheduler still has it if a worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = [client.submit(run_shard, shard, VERSION, pure=False) for shard in shards]
        for future in futures:
            yield _outcome(client, future, address, notify)


def _outcome(client: "Client", future: Any, address: str, notify: Callable[[str], None]) -> Outcome:
    alone_since = None
    while True:
        try:
            outcome: Outcome = future.result(timeout=POLL_SECONDS)
            return outcome
        except TimeoutError:
            pass
        except AnalyzeError:
            raise
        except Exception as error:  # a worker can fail in any way, and the user needs only why
            raise InputError(f"The cluster at {address} failed: {error!r}.") from error
        try:
            workers = client.nthreads()
        except OSError as error:
            raise InputError(f"The scheduler at {address} has stopped answering.") from error
        if workers:
            alone_since = None
        elif alone_since is None:
            alone_since = time.monotonic()
            notify(f"Waiting for a worker to join {address}.")
        elif time.monotonic() - alone_since > NO_WORKER_SECONDS:
            raise InputError(f"The scheduler at {address} has no workers.")
