"""Run by an installed wheel's Python: every file of the checkout's package is there, and every module imports."""

import sys
from importlib import import_module
from pathlib import Path

import backbrief

checkout, installed = Path(sys.argv[1]), Path(backbrief.__file__).parent
if installed.is_relative_to(checkout):
    sys.exit(f"Imported the checkout, not the wheel: {installed}")

roots = {checkout / "src" / "backbrief": Path()} | {
    checkout / name: Path(name) for name in ("schemas", "tasks", "workers")
}
files = {
    inside / path.relative_to(root)
    for root, inside in roots.items()
    for path in root.rglob("[!.]*")
    if path.is_file() and "__pycache__" not in path.parts
}
if missing := sorted(str(file) for file in files if not (installed / file).is_file()):
    sys.exit(f"Missing from the wheel: {', '.join(missing)}")

# Alembic's env.py runs only inside Alembic.
modules = [file for file in sorted(files) if file.suffix == ".py" and file != Path("store/migrations/env.py")]
for file in modules:
    import_module(".".join(["backbrief", *file.with_suffix("").parts]).removesuffix(".__init__"))
print(f"The wheel holds all {len(files)} files, and its {len(modules)} modules import.")
