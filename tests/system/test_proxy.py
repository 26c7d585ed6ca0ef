"""The settings behind a TLS proxy."""

from tests.support.server import Server

REQUESTS = """
from django.test import Client
plain, proxied = Client(headers={"Host": "localhost"}), Client(headers={"Host": "a.test", "X-Forwarded-Proto": "https"})
print(plain.get("/sign-in/")["Location"], plain.get("/api/searches/").status_code)
print((page := proxied.get("/sign-in/"))["Strict-Transport-Security"], page.cookies["archscout_csrf"]["secure"])
from django.core.management import call_command
call_command("check", deploy=True, fail_level="WARNING")
"""


def test_pages_need_https_and_the_deployment_checks_find_nothing(tmp_path):
    # None of these requests reaches the database, so none is started.
    server = Server(tmp_path, ARCHSCOUT_URL="https://a.test", DATABASE_URL=f"postgresql:///none?host={tmp_path}")
    result = server.run("manage", "shell", "-v", "0", "-c", REQUESTS)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[:2] == ["https://a.test/sign-in/ 401", "max-age=2592000 True"]
