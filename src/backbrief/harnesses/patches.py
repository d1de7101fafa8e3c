"""Reads the files named by a patch in the `*** Begin Patch` format."""

import re

from backbrief.schemas.event import FileEdit, Operation

# A patch may follow a quote on its line; one that a patch itself adds or removes follows a sign.
_BEGIN = re.compile(r"(?<![+-])\*\*\* Begin Patch\r?\n")
_HEADER = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.*)", re.MULTILINE)
_OPERATIONS = {
    "Add File": Operation.CREATE,
    "Update File": Operation.MODIFY,
    "Delete File": Operation.DELETE,
    "Move to": Operation.CREATE,
}


def patch_edits(text: str) -> tuple[FileEdit, ...]:
    """What the patches in `text` mean to change, with paths as written. A move deletes one file and creates another."""
    edits: list[FileEdit] = []
    for patch in _BEGIN.split(text)[1:]:
        for header, name in _HEADER.findall(patch.partition("\n*** End Patch")[0]):
            if not (path := name.strip()):
                continue
            if header == "Move to" and edits:
                edits[-1] = FileEdit(edits[-1].path, Operation.DELETE)
            edits.append(FileEdit(path, _OPERATIONS[header]))
    return tuple(dict.fromkeys(edits))
