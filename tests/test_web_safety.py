"""Who the server answers, how much it takes, and what it leaves behind."""

import os
import signal
import socket
import tempfile

import httpx
import pytest
from fastapi.testclient import TestClient
from serving import Tab, serving

import fitline
from fitline.model.saving import to_bytes
from fitline.shipped import examples_folder
from fitline.web.access import Access
from fitline.web.app import create_app
from fitline.web.shelf import MAX_BROWSERS, MAX_WORKS

HERE = "http://127.0.0.1:8642"
TOKEN = "a-token-for-the-tests"
FILE = {"file": ("private.csv", (examples_folder() / "houses.csv").read_bytes())}


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with TestClient(create_app(lang="en"), base_url=HERE) as opened:
        yield opened


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8642", "origin": "http://localhost:8642"}, 200),
        ({"host": "[::1]:8642"}, 200),
        ({"host": "[::1]"}, 200),
        ({"host": "other.example:8642"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:9000", "sec-fetch-site": "same-site"}, 403),
        ({"host": "other.example:8642", "sec-fetch-site": "same-origin"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers, status):
    assert client.get("/data", headers=headers).status_code == status
    assert client.post("/data/upload", files=FILE, headers=headers).status_code == status


def test_listening_elsewhere_needs_a_long_token():
    with pytest.raises(fitline.FitlineError, match="FITLINE_TOKEN"):
        Access(host="0.0.0.0")
    with pytest.raises(fitline.FitlineError, match="16"):
        Access(host="0.0.0.0", token="short")


def test_a_token_comes_in_a_header_or_once_in_the_address():
    with TestClient(create_app(access=Access(token=TOKEN)), base_url=HERE) as client:
        for address in ("/", "/api/health", "/openapi.json", "/static/page.js", "/?token=错"):
            assert client.get(address).status_code == 401
        for given, status in ((TOKEN, 204), (TOKEN[:-1], 401)):
            headers = {"authorization": f"Bearer {given}"}
            assert client.get("/api/health", headers=headers).status_code == status
        assert client.get(f"/?token={TOKEN}").url == f"{HERE}/data"
        assert client.get("/api/health").status_code == 204


def test_one_browser_cannot_see_another_s_work(client):
    tab = Tab(client).drop("#file", FILE["file"][1], "private.csv").fit()
    assert "private.csv" in tab.text("#in-use")
    (name,) = client.cookies
    for cookies in ({}, {name: "made-up"}):
        other = TestClient(client.app, base_url=HERE, cookies=cookies)
        assert "private.csv" not in other.get("/data").text
        assert other.get("/save/model").url.path == "/data"
        assert other.get("/api/model").status_code == 400
        for address in (tab.address, f"/api{tab.address}"):
            assert other.get(address).status_code == 410


def test_no_request_names_a_path(client, tmp_path):
    (tmp_path / "mine.csv").write_bytes(FILE["file"][1])
    assert client.post("/data/example", data={"name": f"{tmp_path}/mine.csv"}).status_code == 404
    assert client.get("/static/%2e%2e/app.py").status_code == 404
    client.post("/data/upload", files={"file": ("../mine.csv", b"a,b\n1,2\n")})
    assert (tmp_path / "mine.csv").read_bytes() == FILE["file"][1]


def test_stored_work_is_bounded(client, tmp_path):
    for _again in range(MAX_WORKS + 2):
        address = client.post("/data/upload", files=FILE).url
    assert len(list(tmp_path.glob("*/*"))) == MAX_WORKS
    saved = {
        "file": ("model.json", to_bytes(fitline.fit(examples_folder() / "houses.csv", "price")))
    }
    for _visitor in range(MAX_BROWSERS + 3):
        visitor = TestClient(client.app, base_url=HERE, follow_redirects=False)
        assert visitor.post("/data/model/upload", files=saved).status_code == 303
    assert "private.csv" in client.get(address).text  # those with no file made room
    for _visitor in range(MAX_BROWSERS + 3):
        TestClient(client.app, base_url=HERE).post("/data/upload", files=FILE)
    assert len(list(tmp_path.glob("*/*"))) == MAX_BROWSERS
    assert "newer work took its place" in client.get(address).json()["error"]


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_uploads_are_removed_on_exit(tmp_path, stop):
    with serving(TMPDIR=str(tmp_path)) as (process, address):
        assert address.startswith("http://127.0.0.1:")
        httpx.post(f"{address}/data/upload", files=FILE, timeout=60, trust_env=False)
        assert list(tmp_path.glob("*/*.csv"))
        process.send_signal(getattr(signal, stop))
        assert process.wait(60) in (0, 128 + signal.SIGTERM)
    assert not list(tmp_path.iterdir())


def test_an_upload_is_refused_while_it_still_arrives():
    head = "POST /data/upload HTTP/1.1\r\nHost: localhost\r\n"
    head += "Content-Type: multipart/form-data; boundary=b\r\n"
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    part += b"1" * 10**6
    unfinished = [
        f"{head}Content-Length: 2000000\r\n\r\n".encode(),
        f"{head}Transfer-Encoding: chunked\r\n\r\n{len(part):x}\r\n".encode() + part + b"\r\n",
    ]
    with serving("--max-upload", 1) as (_process, address):
        for request in unfinished:
            with socket.create_connection(("127.0.0.1", httpx.URL(address).port), 60) as line:
                line.sendall(request)
                assert line.recv(12) == b"HTTP/1.1 413"


def test_a_taken_port_or_a_missing_model_gets_a_message(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--no-browser", "--port", str(taken.getsockname()[1]))
    assert (done.returncode, "Choose another with --port" in done.stderr) == (2, True)
    done = cli("serve", "nowhere.json", "--no-browser")
    assert (done.returncode, "nowhere.json" in done.stderr) == (2, True)
