"""A PostgreSQL server of the tests' own. As a program, it runs pytest on one."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import programs
from tests.support import free_port


class Postgres:
    def __init__(self, is_durable=False):
        self.is_durable = is_durable
        self.programs = programs.postgres()
        self.folder = Path(tempfile.mkdtemp(prefix="nbot-postgres-"))
        self.port = free_port()
        self.url = f"postgres://nbot@127.0.0.1:{self.port}/postgres"
        # PostgreSQL will not run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        self._run("initdb", "-U", "nbot", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        with (self.folder / "data/postgresql.conf").open("a") as config:
            config.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n")
            config.write(f"unix_socket_directories = ''\nfsync = {int(self.is_durable)}\n")
        self.control("start")
        return self

    def __exit__(self, *error):
        self.control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    def control(self, *arguments):
        self._run("pg_ctl", "-w", "-l", self.folder / "log", *arguments)

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def connections(self):
        return self._value(
            "SELECT count(*) FROM pg_stat_activity WHERE usename = 'nbot' AND datid > 0"
        )

    def size(self):
        return self._value("SELECT pg_database_size(current_database())")

    def count_statements(self):
        self.control("restart", "-o", "-c shared_preload_libraries=pg_stat_statements")
        self._value("CREATE EXTENSION pg_stat_statements")

    def statements(self):
        """Without BEGIN, COMMIT, savepoints and the server's own checks of foreign keys."""
        is_work = "query ~* '^\\s*[(]?(select|insert|update|delete)' AND query !~ 'FOR KEY SHARE'"
        return int(self._value(f"SELECT sum(calls) FROM pg_stat_statements WHERE {is_work}"))

    def _value(self, sql):
        import psycopg

        with psycopg.connect(self.url) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchone()[0] if cursor.description else None

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL
        )


if __name__ == "__main__":
    if not programs.postgres():
        sys.exit("No PostgreSQL server is installed.")
    with Postgres() as server:
        variables = os.environ | {"TEST_DATABASE_URL": server.url}
        sys.exit(subprocess.call([sys.executable, "-m", "pytest", *sys.argv[1:]], env=variables))
