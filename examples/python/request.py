"""Sends each text as a request, and prints the reply that comes back on a temporary queue."""

import argparse
import sys
from contextlib import closing

from proton import Message, Timeout
from proton.utils import BlockingConnection, SyncRequestResponse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("url", "queue"):
        parser.add_argument(name)
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--wait", type=float, default=10, help="seconds to wait for each reply")
    options = parser.parse_args()

    with closing(BlockingConnection(options.url, timeout=options.wait)) as connection:
        server = SyncRequestResponse(connection, options.queue)
        for text in options.texts:
            # A request that nobody waits for any longer expires.
            request = Message(body=text, ttl=options.wait)
            try:
                print(server.call(request).body)
            except Timeout:
                sys.exit(f"no reply came from {options.queue} in {options.wait:g} s")


if __name__ == "__main__":
    main()
