"""Serves the current folder on loopback while a command runs, with SERVER set to its address.

The first folder of a path chooses the behaviour: `whole` honours ranges, `cut` also hangs up halfway through a
request without one, `simple` ignores ranges, and `moved` redirects. Requests are appended to `requests.log`.
"""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        _, behaviour, name = self.path.split("/")
        wanted = self.headers.get("Range")
        with open("requests.log", "a") as log:
            print(name, wanted, file=log)
        if behaviour == "moved":
            return self.reply(302, {"Location": f"/whole/{name}"})
        if not Path(name).exists():
            return self.reply(404, {})
        body = Path(name).read_bytes()
        if not wanted or behaviour == "simple":
            self.reply(200, {"Content-Length": len(body)}, body[: len(body) // 2] if behaviour == "cut" else body)
        elif (start := int(wanted[len("bytes=") : -1])) >= len(body):
            self.reply(416, {"Content-Range": f"bytes */{len(body)}"})
        else:
            self.reply(206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:])

    def reply(self, status: int, headers: dict[str, object], body: bytes = b"") -> None:
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
settings = {"SERVER": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
sys.exit(subprocess.call(sys.argv[1], shell=True, env=os.environ | settings))
