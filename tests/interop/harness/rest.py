"""An HTTP client that finds each operation's route in the broker's OpenAPI document."""

import base64
import http.client
import json
import re
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import jsonschema_rs

from harness.errors import RefusedError
from harness.waiting import DEADLINE_SECONDS, wait_until

JSON = {"Content-Type": "application/json"}


def http_port(broker):
    announcement = re.compile(r"the REST API is at https?://127\.0\.0\.1:(\d+)")
    # Another thread writes the log, perhaps after the broker has said that it is ready.
    since = broker.logged_before_start
    return int(wait_until(lambda: announcement.search(broker.log, since), "its HTTP address")[1])


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        """The status and the reason code, from either API."""
        error = self.json["error"]
        return self.status, error[0]["reasonCode"] if isinstance(error, list) else error["code"]


class Rest:
    """One connection, which is made again when the broker has closed it."""

    def __init__(self, broker, headers=None, tls=None):
        self.broker = broker
        self.headers = headers or {}
        self.tls = tls
        address = {"host": "127.0.0.1", "port": http_port(broker), "timeout": DEADLINE_SECONDS}
        if tls:
            self.connection = http.client.HTTPSConnection(**address, context=tls)
        else:
            self.connection = http.client.HTTPConnection(**address)
        broker.clients.append(self)

    @classmethod
    def as_admin(cls, broker, tls=None):
        return cls(broker, {} if broker.dev else basic("admin", broker.secret), tls)

    def vanish(self):
        self.connection.close()

    def start(self, method, path, body=None, headers=None):
        """A body that is not bytes is sent as JSON."""
        headers = self.headers | (headers or {})
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), JSON | headers
        self.connection.request(method, path, body, headers)

    def finish(self):
        response = self.connection.getresponse()
        return Answer(response.status, response.headers, response.read())

    def request(self, *arguments, **options):
        self.start(*arguments, **options)
        return self.finish()

    @property
    def document(self):
        if not hasattr(self.broker, "openapi"):
            reader = Rest.as_admin(self.broker, self.tls)
            self.broker.openapi = reader.request("GET", "/api/v1/openapi.json").json
            reader.vanish()
        return self.broker.openapi

    @property
    def operations(self):
        return {
            operation["operationId"]: (method.upper(), path, operation)
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }

    def begin(self, operation, /, **fields):
        method, path, _ = self.operations[operation]
        path = re.sub(r"\{(\w+)\}", lambda it: quote(str(fields.pop(it[1])), safe=""), path)
        if method in ("GET", "DELETE"):
            texts = {
                key: it if isinstance(it, str) else json.dumps(it) for key, it in fields.items()
            }
            self.start(method, f"{path}?{urlencode(texts)}")
        else:
            self.start(method, path, fields or None)

    def attempt(self, operation, /, **fields):
        self.begin(operation, **fields)
        return self.conforming(operation, self.finish())

    def conforming(self, operation, answer):
        """Checks a success against the document."""
        if answer.status < 400:
            documented = self.operations[operation][2]["responses"][str(answer.status)]
            if content := documented.get("content", {}).get(JSON["Content-Type"]):
                schema = content["schema"] | {"components": self.document["components"]}
                jsonschema_rs.validate(schema, answer.json)
        return answer

    def call(self, operation, /, **fields):
        """Gives the answer's JSON, or raises its refusal as Proton's client would."""
        answer = self.attempt(operation, **fields)
        if answer.status >= 400:
            error = answer.json["error"]
            condition = "amqp:unauthorized-access" if answer.status in (401, 403) else answer.status
            info = error | {"reason-code": error["code"]}
            raise RefusedError(condition, f"{error['code']} {error['cause']}", info)
        return answer.json if answer.body else None
