"""flags.py COMPILE_COMMANDS SOURCE prints the compiler of SOURCE, then its flags, one on a line.

It leaves out the files, the language, the architectures and OpenMP, which the caller chooses, and g++'s
parameters, which clang-tidy would refuse.
"""

import json
import shlex
import sys
from pathlib import Path

database, source = sys.argv[1:]
[entry] = [entry for entry in json.loads(Path(database).read_text()) if entry["file"].endswith(f"/{source}")]
words = iter(shlex.split(entry["command"]))
for word in words:
    if word in ("-o", "-c", "-x"):
        next(words)
    elif not word.startswith(("--offload-arch", "--generate-code", "-fopenmp", "--param")):
        print(word)
