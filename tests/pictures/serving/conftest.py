import contextlib
import http.client
import json
import socket
import threading
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import pytest
import uvicorn

import savh_jax as savh

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> &amp;'


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client(NamedTuple):
    port: int

    def send(self, route, body=None, headers=(), method=None, **query):
        address = f"/{route}?{urlencode(query, doseq=True)}" if query else f"/{route}"
        method = method or ("GET" if body is None else "POST")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, address, body, dict(headers))
            response = link.getresponse()
            return Answer(response.status, response.headers, response.read())

    def keys(self, body=None, **query):
        return [match["key"] for match in self.send("api/search", body, **query).json["matches"]]


@contextlib.contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve():
    """A function that starts a server for the length of the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *index, **options: stack.enter_context(
            serving(savh.search_app(*index, **options))
        )


@pytest.fixture(scope="module")
def client(original):
    """A server of the 30 pictures, for tests that change nothing."""
    with serving(savh.search_app(original / "index", max_upload_mb=0.1)) as client:
        yield client


@pytest.fixture(scope="session")
def embeddings(tmp_path_factory):
    """An index of 60 vectors with no files, and markup wherever a table can have it."""
    table = {
        "id": [f"sku/{row}" for row in range(60)],
        "caption": [MARKUP, *(f"item {('odd', 'even')[row % 2 == 0]}" for row in range(1, 60))],
        "size=<i>": [MARKUP, MARKUP, *"SM" * 29],
    }
    features = np.random.default_rng(0).normal(size=(60, 8))
    folder = tmp_path_factory.mktemp("embeddings") / "index"
    savh.index_features(features, folder, table=table, method="sklsh", n_bits=16)
    return folder
