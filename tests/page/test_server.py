"""Only the user gets in, however the server is started."""

import os
import shutil
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from browser import served
from forkpoint_ui.server.guard import Access
from servers import free_port


def status(address, **headers):
    return httpx.get(address, headers=headers, trust_env=False).status_code


def socket_opens(address, **settings):
    try:
        with connect(f"ws://{urlsplit(address).netloc}/_stcore/stream", proxy=None, **settings):
            return True
    except InvalidStatus:
        return False


@pytest.fixture(params=["command", "streamlit run"])
def server(request):
    entry = Path(__file__).parents[2] / "streamlit_app.py"
    streamlit = [sys.executable, "-m", "streamlit", "run", entry, "--server.port", str(free_port())]
    with served(command=None if request.param == "command" else streamlit) as running:
        yield running


def cookie_from(address):
    cookies = httpx.get(address, trust_env=False).cookies
    return {"cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())}


def test_it_listens_on_loopback_and_refuses_foreign_hosts_and_origins(server):
    address, port, cookie = server.root, urlsplit(server.address).port, cookie_from(server.address)
    assert "default-src 'self'" in httpx.get(address, trust_env=False).headers["content-security-policy"]
    assert (status(address, **cookie), status(address, host=f"localhost:{port}", **cookie)) == (200, 200)
    for host in ("evil.example", f"localhost.evil.example:{port}", "["):
        assert (status(address, host=host, **cookie), status(server.address, host=host)) == (403, 403)
    assert socket_opens(address, origin=address.rstrip("/"), additional_headers=cookie)
    for origin in ("http://evil.example", f"http://127.0.0.1:{port + 1}", "null"):
        assert status(address, origin=origin, **cookie) == 403
        assert not socket_opens(address, origin=origin, additional_headers=cookie)
    with socket.create_connection(("127.0.0.1", port)) as own:
        assert not socket_opens(f"http://evil.example:{port}", sock=own, additional_headers=cookie)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {address.ip for each in sockets for address in (each.laddr, each.raddr) if address} == {
        "127.0.0.1"
    }


def test_on_loopback_a_token_is_required_and_a_link_keeps_its_place(server):
    root = server.root
    refused = (root, root + "?token=", root + "?token=wr%C3%B6ng", root + "_stcore/health")
    assert ({status(address) for address in refused}, socket_opens(root)) == ({403}, False)
    with httpx.Client(trust_env=False, follow_redirects=True) as browser:
        page = browser.get(server.address + "&thread=a+b")
        assert (page.status_code, page.url) == (200, root + "?thread=a+b")


def test_the_token_on_the_browsers_command_line_works_once():
    # Stands in for the browser, and prints the address that it was given.
    environment = os.environ | {"BROWSER": "echo"}
    with served(command=[sys.executable, "-m", "forkpoint_ui", "--port", "0"], env=environment) as server:
        opened = server.process.stdout.readline().strip()
        cookie = cookie_from(opened)
        assert (status(server.root, **cookie), status(opened), status(opened, **cookie)) == (200, 403, 307)


def test_beyond_loopback_a_token_is_required():
    with served("--host", "0.0.0.0") as server:
        printed = urlsplit(server.address)
        address = f"http://127.0.0.1:{printed.port}/"
        assert (status(address), status(address + "?token=wrong"), socket_opens(address)) == (403, 403, False)
        with httpx.Client(trust_env=False, follow_redirects=True) as browser:
            assert browser.get(f"{address}?{printed.query}").url == address
            assert browser.get(address, headers={"host": "evil.example"}).status_code == 403
            cookie = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
        assert socket_opens(address, additional_headers={"cookie": cookie})


def test_each_start_has_a_token_of_its_own():
    one, two = Access(), Access()
    assert len(one.token) >= 32
    assert not one.is_token(two.token)


def test_show_opens_a_live_graph_with_its_in_memory_saver(open_page):
    shutil.copy(Path(__file__).parents[1].joinpath("support", "shop.py"), ".")
    script = (
        "import forkpoint_ui, shop\nfrom langgraph.checkpoint.memory import InMemorySaver\n"
        "graph = shop.builder.compile(InMemorySaver())\n"
        "graph.invoke({'messages': ['from a script'], 'items': 1}, {'configurable': {'thread_id': 'live'}})\n"
        "forkpoint_ui.show(graph, port=0, browser=False)"
    )
    screen = open_page(command=[sys.executable, "-c", script])
    screen.shows("from a script", screen.threads)
    screen.click("Answer")
    screen.fill("Answer", "sure")
    screen.click("Answer and run")
    screen.shows("sure: 11")
