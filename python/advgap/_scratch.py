"""A temporary folder that goes however this process ends."""

from __future__ import annotations

import re
import secrets
import subprocess
import tempfile
from pathlib import Path

# A killed Python runs no more code, but its pipes close. So a shell waits on one, and then removes the folder.
REMOVER = 'trap "" HUP INT TERM; read -r _; rm -rf -- "$1"'


class Scratch:
    """The folder, and the way from its files' paths back to the names that the user knows."""

    def __init__(self) -> None:
        parent = Path(tempfile.gettempdir())
        self.path = parent / f"advgap-{secrets.token_hex(8)}"
        # A label leaves out the folders that all the models share, and a stored warning may be of an earlier call.
        folders = "|".join(re.escape(f"{Path(*parent.parts[i:])}/") for i in range(len(parent.parts)))
        self._paths = re.compile(rf"(?:{folders})?advgap-[0-9a-f]{{16}}/(?:live\.py:|([^/\n]*?)\.(?:pt2|npz|yaml)\b)?")
        self._remover = subprocess.Popen(
            ["/bin/sh", "-c", REMOVER, "sh", self.path], stdin=subprocess.PIPE, start_new_session=True
        )
        self.path.mkdir(mode=0o700)

    def remove(self) -> None:
        self._remover.communicate(b"\n")

    def reword(self, text: str) -> str:
        return self._paths.sub(lambda match: match[1] or "", text)

    def reword_run(self, run: Path) -> bool:
        """Reword what a run folder's report is made from, and say whether anything changed."""
        changed = False
        for file in [*run.glob("plan.json"), *run.glob("jobs/*/result.json"), *run.glob("jobs/*/log.txt")]:
            text = file.read_text("utf-8", "surrogateescape")
            if (reworded := self.reword(text)) != text:
                draft = file.with_name(f".{file.name}.{self.path.name}")
                draft.write_text(reworded, "utf-8", "surrogateescape")
                draft.replace(file)
                changed = True
        return changed
