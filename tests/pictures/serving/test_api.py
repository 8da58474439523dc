import io
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fastapi import FastAPI
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import TypeAdapter

import savh_jax as savh
from savh_jax.pictures.serving import versions
from savh_jax.pictures.serving.answers import Results, Summary
from tests.pictures.features.samples import picture, write_pictures, write_siglip
from tests.pictures.serving.conftest import MARKUP, serving

JSON = {"Content-Type": "application/json"}


def opened(answer):
    assert (answer.status, answer.headers["Content-Type"]) == (200, "image/jpeg")
    return Image.open(io.BytesIO(answer.body))


def test_describes_the_index(client):
    summary = TypeAdapter(Summary).validate_json(client.send("api/index").body, strict=True)
    assert (summary.name, summary.pictures) == ("index", 30)
    assert (summary.by_text, summary.by_picture, summary.is_stale) == (True, True, False)
    assert summary.columns["colour"] == {"blue": 10, "green": 10, "red": 10}
    routes = client.send("api/openapi.json").json["paths"]
    assert set(routes) == {"/api/index", "/api/search", "/api/picture"}


@pytest.mark.parametrize(
    ("request_", "call"),
    [
        ({}, {"where": {}}),
        ({"text": "red"}, {"text": "red"}),
        ({"like": "red1.png", "text": "blue"}, {"like": "red1.png", "text": "blue"}),
        (
            {"text": "thing", "where": ["colour=red", "colour=blue"]},
            {"text": "thing", "where": {"colour": ["red", "blue"]}},
        ),
    ],
)
def test_finds_what_the_index_finds(client, original, request_, call):
    answer = client.send("api/search", k=5, **request_)
    results = TypeAdapter(Results).validate_json(answer.body, strict=True)
    expected = savh.open_index(original / "index").search(k=5, **call)
    assert [(m.id, m.text, m.columns, m.score) for m in results.matches] == [
        (m.id, m.text, m.columns, m.score) for m in expected
    ]
    assert (len(expected), results.has_more) == (5, True)
    assert str(original).encode() not in answer.body


def test_says_when_there_is_no_more_and_how_words_were_read(client):
    assert not client.send("api/search", where="colour=red", k=10).json["has_more"]
    results = client.send("api/search", text="gren xylophone").json
    assert results["spellings"] == {"gren": "green", "xylophone": None}
    assert client.keys(text="xylophone") == []


def test_uploads_find_their_originals_from_many_clients_at_once(client, original):
    files = sorted((original / "photos").glob("*[0-3].png"))
    with ThreadPoolExecutor(6) as pool:
        firsts = pool.map(lambda file: client.keys(file.read_bytes())[0], files)
    assert list(firsts) == [file.name for file in files]
    assert client.keys(files[0].read_bytes(), where="colour=red")[0].startswith("red")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ({"k": 0}, 400, "k: "),
        ({"k": 1001}, 400, "k: "),
        ({"q": "red"}, 400, "q: "),
        ({"text": "a" * 4001}, 400, "text: "),
        ({"where": "colour"}, 400, "COLUMN=VALUE"),
        ({"where": "price=3"}, 400, "no column named 'price'"),
        ({"like": "absent.png"}, 404, "no picture with the key 'absent.png'"),
        ({"body": b""}, 400, "not in a known picture format"),
        ({"body": b"x", "like": "red1.png"}, 400, "not both"),
        ({"body": b"x" * 100_001}, 413, "limit of 0.1 MB"),
        ({"body": [b"x" * 50_001] * 2}, 413, "limit of 0.1 MB"),  # in chunks, with no length
        ({"body": b"", "headers": {"Content-Length": str(10**12)}}, 413, "limit"),
        ({"body": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 415, "not a form"),
        ({"body": b"[", "headers": JSON}, 400, "Invalid JSON"),
        ({"body": b'{"features": [NaN]}', "headers": JSON}, 400, "features: "),
        ({"body": b'{"features": [1, 2]}', "headers": JSON}, 400, "24"),
        ({"method": "DELETE"}, 405, "Not Allowed"),
    ],
)
def test_a_bad_request_gets_one_line(client, arguments, status, message):
    answer = client.send("api/search", **arguments)
    assert (answer.status, list(answer.json)) == (status, ["error"])
    assert message in answer.json["error"]
    assert "\n" not in answer.json["error"]


@given(text=st.text(), value=st.text(), key=st.text())
def test_no_text_breaks_the_server(client, text, value, key):
    assert client.send("api/search", text=text, where=f"colour={value}").status == 200
    assert client.send("api/picture", key=key).status == 404


def test_gives_no_file_but_the_indexed_pictures(serve, home):
    picture("red", 99).save(home / "photos" / "private.png")
    (home / "photos" / "red2.png").write_text("a secret")
    (home / "photos" / "red3.png").unlink()
    client = serve("index")
    keys = ["private.png", "metadata.csv", "../photos/red1.png", home / "photos" / "red1.png"]
    for key in [*keys, "red2.png", "red3.png"]:
        answer = client.send("api/picture", key=key)
        assert answer.status == 404
        assert b"secret" not in answer.body
        assert key in keys or str(home).encode() not in answer.body
    for route in ("photos/red1.png", "../app.py", "%2e%2e/app.py", "index.html", "docs"):
        assert client.send(route).status == 404


def test_pictures_are_small_upright_jpegs_with_no_metadata(serve, home):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "a camera"})
    Image.new("CMYK", (3000, 1500)).save(home / "photos" / "red1.png", "JPEG", exif=exif)
    shutil.copy(
        Path(__file__).parents[1] / "features" / "turned.heic", home / "photos" / "red2.png"
    )
    client = serve("index")
    answer = client.send("api/picture", key="red1.png")
    assert (opened(answer).size, opened(answer).mode) == ((200, 400), "RGB")
    assert b"camera" not in answer.body
    assert opened(client.send("api/picture", key="red1.png", size=1000)).size == (500, 1000)
    assert opened(client.send("api/picture", key="red2.png")).format == "JPEG"

    again = {"key": "red1.png", "headers": {"If-None-Match": answer.headers["ETag"]}}
    assert client.send("api/picture", **again).status == 304
    picture("red", 1).save(home / "photos" / "red1.png")
    assert opened(client.send("api/picture", **again)).size == (40, 32)


@pytest.mark.parametrize("route", ["", "page.js", "api/index", "api/openapi.json", "absent"])
def test_checks_the_host_on_every_route(client, route):
    for host in ("localhost", f"LOCALHOST:{client.port}", "[::1]:80"):
        answer = client.send(route, headers={"Host": host})
        assert answer.status == (404 if route == "absent" else 200)
        assert "default-src 'self'" in answer.headers["Content-Security-Policy"]
    others = "shop.test", "localhost.shop.test", "localhost:1@shop.test", "a@localhost", "192.0.2.1"
    for host in (*others, "localhost:x", "localhost/x", "[", ""):
        assert client.send(route, headers={"Host": host}).status == 400


def test_other_hosts_can_be_allowed(serve, embeddings):
    client = serve(embeddings, hosts=["Shop.test:443", "0.0.0.0"])
    hosts = "shop.test", "192.0.2.1:8000", "www.shop.test"
    assert [client.send("", headers={"Host": host}).status for host in hosts] == [200, 200, 400]


@pytest.mark.parametrize(("use", "status"), [("image", 403), ("empty", 403), ("document", 200)])
def test_another_site_can_only_link_to_it(client, use, status):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use}
    assert client.send("api/picture", headers=headers, key="red1.png").status == status


def test_follows_changes_and_keeps_the_keys_of_other_pictures(serve, index):
    client = serve("index")
    before = client.send("api/picture", key="red1.png").body
    assert client.send("api/picture", key="blue0.png").status == 200
    index.remove("blue0.png")
    assert client.send("api/picture", key="blue0.png").status == 404
    assert client.send("api/picture", key="red1.png").body == before
    index.add(write_pictures(Path("more"), [50], "{colour} zebra"))
    assert client.keys(text="red zebra")[0] == "red50.png"
    assert client.send("api/index").json["version"] == index.version


def test_serves_the_last_version_while_the_folder_cannot_be_read(serve, home, monkeypatch):
    monkeypatch.setattr(versions, "_RETRY_SECONDS", 0)
    client = serve("index")
    shutil.move("index", "away")
    with pytest.warns(UserWarning, match="as it was last read") as caught:
        answers = client.send("api/index").json["is_stale"], len(client.keys(text="red", k=3))
    assert (*answers, len(caught)) == (True, 3, 1)
    shutil.move("away", "index")
    assert not client.send("api/index").json["is_stale"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_shared_and_odd_names_each_have_a_key(serve, index):
    Path("more").mkdir()
    for seed, name in enumerate(["red1.png", os.fsdecode(b"caf\xe9.png"), "a&b #1%+?.png"]):
        picture("blue", 60 + seed).save(Path("more", name))
    index.add("more")
    client = serve(index)
    matches = client.send("api/search", k=100).json["matches"]
    assert len({client.send(match["picture"]).body for match in matches}) == len(index) == 33
    assert all(
        client.send("api/search", like=match["key"]).json["like"] == match for match in matches
    )


def test_serves_words_and_likeness_without_the_weights(serve, home):
    with pytest.warns(UserWarning, match="no search by picture.*no weights folder"):
        client = serve(savh.open_index("index", weights=home / "absent"))
    assert not client.send("api/index").json["by_picture"]
    assert "cannot be searched by an uploaded" in client.send("api/search", b"x").json["error"]
    assert client.keys(like="red1.png", text="red")[0].startswith("red")


def test_serves_own_embeddings_with_no_files(serve, embeddings):
    client, vector = serve(embeddings), savh.open_index(embeddings).features[7]
    assert client.keys(json.dumps({"features": vector.tolist()}), headers=JSON)[0] == "sku/7"
    first, second = client.send("api/search", where=f"size=<i>={MARKUP}").json["matches"]
    assert (first["text"], first["picture"], second["key"]) == (MARKUP, None, "sku/1")
    assert client.send("api/picture", key="sku/1").status == 404
    assert client.send("api/search", np.zeros(8).tobytes()).status == 400


def test_can_be_mounted_under_a_prefix(embeddings):
    site = FastAPI()
    site.mount("/photos", savh.search_app(embeddings))
    with serving(site) as client:
        assert client.send("photos/page.js").headers["Content-Type"].startswith("text/javascript")
        assert client.send("photos/api/index").json["pictures"] == 60


def test_pictures_with_no_captions_take_words_only_with_siglip(serve, tmp_path, embeddings):
    write_siglip(tmp_path / "weights")
    photos = write_pictures(tmp_path / "photos", range(2), None)
    options = {"extractor": "siglip", "weights": tmp_path / "weights", "method": "sklsh"}
    index = savh.index_pictures(photos, tmp_path / "siglip", **options)
    assert index.model.n_bits == 256
    results = serve(index).send("api/search", text="a red thing").json
    assert (len(results["matches"]), results["spellings"]) == (6, {})

    features = savh.open_index(embeddings).features
    client = serve(savh.index_features(features, tmp_path / "own", method="sklsh", n_bits=16))
    assert "cannot be searched by words" in client.send("api/search", text="red").json["error"]
