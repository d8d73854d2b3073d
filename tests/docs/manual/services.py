"""The other servers that the pages name."""

import json
import subprocess
from typing import Any

from harness.broker import REPOSITORY
from harness.waiting import wait_until
from manual.host import Host, Job
from manual.site import Site


def copy(source: Host, name: str, target: Host, new_name: str) -> None:
    target.write(new_name, source.path(name).read_text())


def certified(site: Site, *names: str) -> Host:
    """A host with the files of `baton cert init` for these names, and for the client `app`."""
    host = site.host(*names)
    host.run("baton cert init " + " ".join(f"--host {name}" for name in names))
    return host


def trust(host: Host, server: Host) -> None:
    """Makes that one's authority the system's."""
    copy(server, "tls/ca.pem", host, "/run/authorities.pem")
    host.run("export SSL_CERT_FILE=/run/authorities.pem")


class WebService:
    def __init__(self, site: Site, name: str, answer: str = "{}") -> None:
        self.host = certified(site, name)
        self.host.write("answer", answer)
        self._job = self.host.start("python -u -m manual.web_server")
        self._job.await_output("listening")

    def first_request(self) -> Any:
        self._job.await_output("}\n")
        return json.loads(self._job.output.splitlines()[1])


class PostgreSql:
    """Its user is `baton`."""

    def __init__(self, site: Site, names: list[str], database: str, password: str) -> None:
        self.host, self._database = certified(site, *names), database
        programs = subprocess.check_output(REPOSITORY / "scripts/postgres-bin", text=True).strip()
        # It refuses to run as root.
        self._in = f"unshare --user --map-user=65534 --map-group=65534 '{programs}'"
        self.host.write("password", password)
        self.host.run(
            f"{self._in}/initdb --no-sync --no-locale --username=baton --pwfile=password data"
        )
        self.host.write("data/pg_hba.conf", "local all all trust\nhost all all all password\n")
        tls = "-c ssl=on -c ssl_cert_file=../tls/server.pem -c ssl_key_file=../tls/server.key"
        server: Job = self.host.start(f"{self._in}/postgres -D data -h '*' -k /run {tls}")
        wait_until(lambda: "ready to accept connections" in server.output, "PostgreSQL")
        self.host.run(f"{self._in}/createdb -h /run -U baton {database}")

    def query(self, sql: str) -> str:
        self.host.write("query.sql", sql)
        login = f"-h /run -U baton {self._database}"
        return self.host.run(f"{self._in}/psql -At -v ON_ERROR_STOP=1 -f query.sql {login}").strip()
