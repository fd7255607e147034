"""rig.py BUNDLE KEY RIGGED SOURCE: fixes a race of candidates, so that its result owes nothing to timing.

The plain target does its work many times over. Two candidates that set KEY stay. The first
launches nothing, so it is the quickest, and wrong. The second is sound, and its code goes to SOURCE.
"""

import json
import sys
import zipfile
from pathlib import Path

bundle, key, rigged, source = sys.argv[1:]
with zipfile.ZipFile(bundle) as archive:
    files = {name: archive.read(name) for name in archive.namelist()}
manifest = json.loads(files["manifest.json"])
manifest["targets"][0]["steps"] *= 4000

wrong, sound, *_ = (c for c in manifest["tuning"]["candidates"] if key in str(c["choices"]))
wrong["target"]["steps"] = []
manifest["tuning"]["candidates"] = [wrong, sound]
Path(source).write_bytes(files[sound["target"]["modules"][0]["source"]])

files["manifest.json"] = json.dumps(manifest).encode()
with zipfile.ZipFile(rigged, "w") as archive:
    for name, contents in files.items():
        archive.writestr(name, contents)
