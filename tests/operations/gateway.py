"""TLS and a password in front of the real engine, whose build has no security plugin."""

import base64
import ssl
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def gateway(engine, certificate, login):
    """A reverse proxy on loopback. Gives its port."""
    expected = "Basic " + base64.b64encode(login.encode()).decode()

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers["authorization"] != expected:
                self.send_error(401)
                return
            with closing(HTTPConnection(engine.host, engine.port)) as upstream:
                upstream.request(self.command, self.path, body, {"content-type": "application/json"})
                reply = upstream.getresponse()
                self.send_response(reply.status)
                self.send_header("content-type", reply.headers["content-type"])
                self.send_header("content-length", reply.headers["content-length"])
                self.end_headers()
                self.wfile.write(reply.read())

        do_GET = do_PUT = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
