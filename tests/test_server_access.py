"""Both ways of starting, tried from outside the checkout. Every request here goes to the test's own server."""

import http.client
import os
import re
import socket
import sys
from pathlib import Path

import pytest

from finefield.cli import main
from finefield.errors import FinefieldError
from finefield.ui.access import token_for
from tests.servers import Server, home

ROOT = Path(__file__).parent.parent
TOKEN = "a-token-long-enough-to-use"


@pytest.fixture(scope="module", params=["finefield", "streamlit run"])
def server(request, tmp_path_factory):
    streamlit = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"), "--server.port", "0"]
    default = {"FINEFIELD_TOKEN": ""} | home(tmp_path_factory.mktemp("home"))
    command = streamlit if request.param != "finefield" else None
    with Server(tmp_path_factory.mktemp("workspace"), command, env=default) as running:
        running.cookie = ask(running, f"/?token={running.token}").headers["Set-Cookie"].split(";")[0]
        yield running


@pytest.fixture
def account(tmp_path, monkeypatch):
    """A new account's home folder."""
    monkeypatch.delenv("FINEFIELD_TOKEN", raising=False)
    for name, value in home(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    return tmp_path / "home"


def ask(server, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def handshake(server, **headers):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    return ask(server, "/_stcore/stream", **upgrade, **{"Sec-WebSocket-Key": "A" * 22 + "=="}, **headers).status


def test_it_listens_on_loopback_only(server):
    sockets = Path("/proc/net/tcp")
    if not sockets.exists():
        pytest.skip("listening sockets are read from /proc")
    assert re.findall(rf"(\w+):{server.port:04X} \w+:0000 0A", sockets.read_text()) == ["0100007F"]


def test_it_serves_the_page_the_assets_and_plotly_itself(server):
    page = server.get("/explore")
    assert page.status == 200 and "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert b"<svg" in server.get("/finefield/assets/logo.svg").read()
    assert b"plotly.js" in server.get("/finefield/plotly.min.js").read(200)
    assert b"hatchling" not in ask(server, "/finefield/assets/../pyproject.toml", Cookie=server.cookie).read()
    assert handshake(server, Origin=server.url, Cookie=server.cookie) == 101


@pytest.mark.parametrize(
    ("header", "value"), [("Host", "127.1:{port}"), ("Origin", "http://localhost:{port}"), ("Origin", "null")]
)
def test_it_refuses_other_host_names_and_other_sites(server, header, value):
    headers = {header: value.format(port=server.port), "Cookie": server.cookie}
    assert ask(server, "/", **headers).status == 403
    assert handshake(server, **headers) == 403


def test_by_default_every_route_needs_the_token(server):
    for path in ("/", "/finefield/assets/logo.svg", "/media/a.csv", "/_stcore/health", "/?token=", "/?token=%C3%A9"):
        assert ask(server, path).status == 403
    assert handshake(server) == 403
    welcome = ask(server, f"/explore?project=p&token={server.token}")
    assert welcome.headers["Location"] == "/explore?project=p" and "HttpOnly" in welcome.headers["Set-Cookie"]
    assert "Max-Age" in welcome.headers["Set-Cookie"], "or a bookmark would not outlast the browser"
    assert ask(server, "/", Cookie=server.cookie).status == 200
    assert ask(server, "/", Cookie=server.cookie + "x").status == 403


def test_each_account_and_workspace_has_a_lasting_token_of_its_own(account, tmp_path):
    first, other = (token_for(tmp_path / name) for name in "ab")
    assert token_for(tmp_path / "b" / ".." / "a") == first != other and len(first) >= 32
    (key,) = [path for path in account.rglob("*") if path.is_file()]
    assert os.name != "posix" or not key.stat().st_mode & 0o077
    key.write_bytes(b"")  # as a full disk leaves it
    second = token_for(tmp_path / "a")
    key.unlink()
    assert len({first, second, token_for(tmp_path / "a")}) == 3


def test_a_home_that_cannot_be_written_gives_a_new_token_each_time(account, tmp_path, caplog):
    account.touch()
    assert token_for(tmp_path) != token_for(tmp_path) and "the link will change" in caplog.text


def test_a_chosen_token_is_used_unless_it_is_short(tmp_path, monkeypatch):
    monkeypatch.setenv("FINEFIELD_TOKEN", TOKEN)
    assert token_for(tmp_path) == TOKEN
    monkeypatch.setenv("FINEFIELD_TOKEN", "short")
    with pytest.raises(FinefieldError, match="too easy to guess"):
        token_for(tmp_path)


def test_a_busy_port_is_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("finefield.ui.settings._chosen", None)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["--port", str(busy.getsockname()[1]), "--workspace", str(tmp_path), "--no-browser"]) == 1
    assert re.fullmatch(r"finefield: Cannot listen .* Choose another --port or --host\.\n", capsys.readouterr().err)
