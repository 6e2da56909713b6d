"""Both ways of starting, tried from outside the checkout. Every request here goes to the test's own server."""

import http.client
import re
import socket
import sys
from pathlib import Path

import pytest

from finefield.cli import main
from finefield.errors import FinefieldError
from finefield.ui import server as serving
from finefield.ui.access import Access
from tests.servers import Server

ROOT = Path(__file__).parent.parent
TOKEN = "a-token-long-enough-to-use"


@pytest.fixture(scope="module", params=["finefield", "streamlit run"])
def server(request, tmp_path_factory):
    streamlit = [sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"), "--server.port", "0"]
    with Server(tmp_path_factory.mktemp("workspace"), streamlit if request.param != "finefield" else None) as running:
        yield running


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
    page = ask(server, "/explore")
    assert page.status == 200 and "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert b"<svg" in ask(server, "/finefield/assets/logo.svg").read()
    assert b"plotly.js" in ask(server, "/finefield/plotly.min.js").read(200)
    assert b"hatchling" not in ask(server, "/finefield/assets/../pyproject.toml").read()
    assert handshake(server, Origin=server.url) == 101


@pytest.mark.parametrize(
    "headers", [{"Host": "other.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "http://127.0.0.1:1"}]
)
def test_it_refuses_other_host_names_and_other_sites(server, headers):
    assert ask(server, "/", **headers).status == 403
    assert handshake(server, **headers) == 403


def test_with_a_token_every_route_needs_it(tmp_path):
    with Server(tmp_path, env={"FINEFIELD_TOKEN": TOKEN}) as server:
        assert f"?token={TOKEN}" in server.log()
        for path in ("/", "/finefield/assets/logo.svg", "/media/a.csv", "/?token=wrong", "/?token=%C3%A9"):
            assert ask(server, path).status == 403
        assert handshake(server) == 403
        welcome = ask(server, f"/explore?project=p&token={TOKEN}")
        assert welcome.headers["Location"] == "/explore?project=p" and "HttpOnly" in welcome.headers["Set-Cookie"]
        cookie = welcome.headers["Set-Cookie"].split(";")[0]
        assert ask(server, "/", Cookie=cookie).status == 200 and handshake(server, Cookie=cookie) == 101
        assert ask(server, "/", Cookie=cookie + "x").status == 403


def test_any_other_interface_turns_the_token_on(monkeypatch):
    def token(host):
        return serving.options(host)["middleware"][0].kwargs["token"]

    monkeypatch.delenv("FINEFIELD_TOKEN", raising=False)
    assert [token(host) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    tokens = {token(host) for host in ("0.0.0.0", "::", "workstation")}
    assert len(tokens) == 3 and min(map(len, tokens)) >= 32
    monkeypatch.setenv("FINEFIELD_TOKEN", "short")
    with pytest.raises(FinefieldError, match="too easy to guess"):
        token("0.0.0.0")


def test_without_a_token_a_remote_client_is_refused_whatever_host_it_names():
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "client": ("192.0.2.1", 1), "headers": [(b"host", b"localhost")]}
    with pytest.raises(StopIteration):
        Access(None, None)(scope, None, send).send(None)
    assert sent[0]["status"] == 403


def test_a_busy_port_is_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("finefield.ui.settings._chosen", None)
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["--port", str(busy.getsockname()[1]), "--workspace", str(tmp_path), "--no-browser"]) == 1
    assert re.fullmatch(r"finefield: Cannot listen .* Choose another --port or --host\.\n", capsys.readouterr().err)
