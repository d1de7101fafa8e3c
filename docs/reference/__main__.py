"""`make reference`: writes the generated pages."""

from docs.reference import PAGES

for path, write in PAGES.items():
    path.write_text(write(), encoding="utf-8")
