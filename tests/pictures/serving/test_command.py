import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from savh_jax.cli import main, serve
from tests.pictures.serving.conftest import Client


@pytest.mark.skipif(os.name != "posix", reason="it signals its own process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serves_on_the_loopback_until_it_is_stopped(embeddings, monkeypatch, capsys, stop):
    def visit(url):
        try:
            return url.hostname, Client(url.port).send("api/index").json["pictures"]
        finally:
            os.kill(os.getpid(), stop)

    def announce(line, flush):
        visits.append(pool.submit(visit, urlsplit(line.split()[-1])))

    visits = []
    monkeypatch.setattr(serve, "print", announce, raising=False)
    with ThreadPoolExecutor(1) as pool:
        assert main(["serve", str(embeddings), "--port", "0"]) == 0
    assert visits[0].result() == ("127.0.0.1", 60)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "cannot listen on 127.0.0.1, port"),
        (["--port", "70000"], "port must"),
        (["--allow-host", "*"], "a host must be a name"),
        (["--allow-host", "http://shop.test"], "a host must be a name"),
        (["--host", ""], "a host must be a name"),
        (["--max-upload-mb", "nan"], "max_upload_mb must"),
    ],
)
def test_a_mistake_gets_one_line(embeddings, capsys, options, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            main(["serve", str(embeddings), "--port", str(taken.getsockname()[1]), *options]) == 2
        )
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_names_the_extra(embeddings, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert main(["serve", str(embeddings)]) == 2
    assert "pip install '.[serve]'" in capsys.readouterr().err
