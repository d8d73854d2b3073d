"""A program that prints what is posted to it over HTTPS, and answers with the file `answer`."""

import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        answer = Path("answer").read_bytes()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("tls/server.pem", "tls/server.key")
    server = HTTPServer(("", 443), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    print("listening")
    server.serve_forever()
