"""Resolve the built-in recipes again: `python tools/resolve_recipes.py [NAME...]`."""

import json
import re
import sys

from opbench.recipes import built_in, read_recipe
from opbench.recipes.files import BUILT_IN
from opbench.spaces.shared_meshes import with_shared_meshes
from opbench.store import formats
from opbench_generators.resolution.resolve import resolve

if __name__ == "__main__":
    for name in sys.argv[1:] or built_in():
        resolution = resolve(read_recipe(name))
        text = json.dumps(with_shared_meshes(formats.sparse(resolution)), indent=2)
        # A symmetry on each line, and not on twenty.
        text = re.sub(r'\{\s*"order"[^}]*\}', lambda found: json.dumps(json.loads(found[0])), text)
        (BUILT_IN / name / "resolved.json").write_text(text + "\n")
