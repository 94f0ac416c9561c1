"""`manage.py` in a checkout, and `nbot` once installed."""

import gc
import os
import sys


def main() -> None:
    gc.set_threshold(20_000)  # With Python's 700, a start or a busy second collects many times.
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nbot_site.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(sys.argv)
    except ImproperlyConfigured as error:
        sys.exit(f"nbot: {error}")
