"""Starts `manage.py` by forking a process that has the libraries loaded, which saves seconds.

The child is a real process that reads its own settings, and imports all of nbot itself.
"""

import gc
import multiprocessing
import os
import runpy
import sys

LIBRARIES = [
    *(
        "aiohttp",
        "autobahn.websocket.protocol",
        "cryptography.fernet",
        "environ",
    ),
    *("django.contrib.admin", "django.core.handlers.asgi", "django.core.management"),
    *("django.db.migrations.executor", "django.db.backends.postgresql.base", "django.forms"),
    *("django.template.defaulttags", "django.test", "markdown_it", "pydantic.main", "psutil"),
    *("pygments.formatters.html", "pygments.lexers", "requests", "twisted.web.server"),
    *("twisted.internet.asyncioreactor", "twisted.internet.endpoints", "pytest"),
]


def start(script, arguments, environment, log):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*LIBRARIES, __name__])
    process = context.Process(target=_run, args=[script, arguments, environment, log])
    process.start()
    return process


def _run(script, arguments, environment, log):
    gc.freeze()  # or its first collection would copy every page of the libraries
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
        stream.reconfigure(encoding="utf-8", line_buffering=True)
    sys.argv, sys.dont_write_bytecode = [script, *arguments], False
    runpy.run_path(script, run_name="__main__")
