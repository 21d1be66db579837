"""A chat-completions server on 127.0.0.1 that answers as a test tells it to."""

import contextlib
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}, {}


def failure(status, message, headers=None, **details):
    return status, {"error": {"message": message, **details}}, headers or {}


def asked(request):
    return request["messages"][-1]["content"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path, "headers": self.headers})
        answer = self.server.answer(request)
        status, body, headers = completion(answer) if isinstance(answer, str) else answer
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        fixed = {"Content-Type": "application/json", "Content-Length": len(content)}
        with contextlib.suppress(ConnectionError):  # The client may have been killed.
            self.send_response(status)
            for name, value in (fixed | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model = uuid.uuid4().hex  # So that no two servers share cached replies.
        self.requests = []
        self.answer = lambda request: "Target: bike lanes, Stance: FAVOR"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
