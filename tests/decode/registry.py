"""Enough of a schema registry, on loopback, for Confluent's serializers and for the decoder."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class MockRegistry(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.reads = []
        self.authorization = None  # what a read must carry
        self.headers = {}  # the last read's
        self.grants = []  # the token requests, each of which changes `authorization`
        self.token_seconds = 3600
        self.failure = None  # a status and a body, in place of every answer

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, body):
        versions = [each for each in self.schemas if each["subject"] == subject]
        for each in versions:
            if each["schema"] == body["schema"]:
                return each
        names = {
            "id": 1 + sum(_context(each["subject"]) == _context(subject) for each in self.schemas),
            "guid": str(uuid.uuid4()),
            "version": len(versions) + 1,
        }
        self.schemas.append({**body, **names, "subject": subject})
        return self.schemas[-1]

    def find(self, parts, subject=""):
        """As in Confluent's, ids are per context, and a subject is looked for in all of them."""
        schemas, context = self.schemas, ""
        if parts[0] == "contexts":
            context, parts = f":{parts[1]}:", parts[2:]
        match parts:
            case ["schemas", "ids", name]:
                wanted = {"id": name}
                if context or not subject:
                    schemas = [each for each in schemas if _context(each["subject"]) == context]
                if subject:
                    schemas = [each for each in schemas if each["subject"].endswith(subject)]
            case ["schemas", "guids", name]:
                wanted = {"guid": name}
            case ["subjects", subject, "versions", version]:
                wanted = {"subject": subject if _context(subject) else context + subject}
                wanted["version"] = version
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        for each in schemas:
            if all(str(each[key]) == value for key, value in wanted.items()):
                return 200, each
        return 404, {"error_code": 40403, "message": "Schema not found"}


def _context(subject):
    return subject[: subject.rfind(":") + 1]


class _Handler(BaseHTTPRequestHandler):
    @property
    def parts(self):
        return [unquote(part) for part in urlsplit(self.path).path.strip("/").split("/")]

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.parts != ["token"]:
            return self.answer(200, server.register(self.parts[1], json.loads(body)))
        server.grants.append((self.headers["Authorization"], dict(parse_qsl(body.decode()))))
        server.authorization = f"Bearer {(token := f'token-{len(server.grants)}')}"
        return self.answer(200, {"access_token": token, "expires_in": server.token_seconds})

    def do_GET(self):
        self.server.reads.append(self.path)
        self.server.headers = self.headers
        if self.server.authorization not in (None, self.headers["Authorization"]):
            return self.answer(401, {"error_code": 401, "message": "Unauthorized"})
        subject = dict(parse_qsl(urlsplit(self.path).query)).get("subject", "")
        status, body = self.server.failure or self.server.find(self.parts, subject)
        if body.get("schemaType") == "PROTOBUF" and "format=serialized" not in self.path:
            body = {**body, "schema": "message AsText {}"}
        return self.answer(status, body)

    def answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
