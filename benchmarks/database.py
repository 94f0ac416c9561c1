"""For the benchmarks that run nbot's code in their own process."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
from django.core.management import call_command


@contextmanager
def new_database(on_postgres: bool) -> Iterator[None]:
    """Django, set up and migrated. NBOT_DATA_DIR or DATABASE_URL may name one to keep."""
    with ExitStack() as stack:
        if on_postgres:
            from tests.postgres import Postgres

            os.environ["DATABASE_URL"] = stack.enter_context(Postgres()).url
        os.environ.setdefault("NBOT_DATA_DIR", stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.setdefault("NBOT_LOG_LEVEL", "WARNING")
        os.environ |= {"DJANGO_SETTINGS_MODULE": "nbot_site.settings", "NBOT_ENV_FILE": os.devnull}
        django.setup()
        call_command("migrate", verbosity=0)
        yield
