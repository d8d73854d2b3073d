"""An HTTPS service on loopback that answers in JSON: a key set, or a callout."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.waiting import POLL_SECONDS


@contextmanager
def web_service(tls, answer):
    """Yields its URL. `answer` turns a request's JSON, if it has any, into that of the response."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(answer())

        def do_POST(self):
            self.reply(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

        def reply(self, content):
            body = json.dumps(content).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.certificate, tls.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS]).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
