"""Reads AstrBot's files, and changes none."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from django.utils.translation import gettext as _

from chat.chat_models import Json
from chat.refusals import Refused

CONFIG, DATABASE = "cmd_config.json", "data_v4.db"


class Source:
    def __init__(self, folder: Path) -> None:
        """`folder` is the data folder, or the one that holds it."""
        found = (each for each in (folder, folder / "data") if (each / CONFIG).is_file())
        if (data := next(found, None)) is None:
            raise Refused(
                "missing", _("There is no cmd_config.json in %(path)s.") % {"path": folder}
            )
        self.folder = data
        try:
            self.config: Json = dict(json.loads((data / CONFIG).read_bytes()))
            self._tables = {row["name"] for row in self._select("SELECT name FROM sqlite_master")}
        except (ValueError, TypeError, OSError, sqlite3.Error) as error:
            text = _("%(path)s cannot be read: %(cause)s")
            raise Refused("damaged", text % {"path": data, "cause": error}) from None

    def entries(self, name: str) -> list[Json]:
        listed = self.config.get(name)
        return (
            [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
        )

    def setting(self, *path: str) -> Any:
        tree: Any = self.config
        for name in path:
            tree = tree.get(name) if isinstance(tree, dict) else None
        return tree

    def rows(self, table: str) -> Iterator[Json]:
        return (
            self._select(f"SELECT * FROM {table} ORDER BY rowid")
            if table in self._tables
            else iter(())
        )

    def _select(self, sql: str) -> Iterator[Json]:
        if (path := self.folder / DATABASE).is_file():
            with closing(
                sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            ) as database:
                database.row_factory = sqlite3.Row
                yield from map(dict, database.execute(sql))
