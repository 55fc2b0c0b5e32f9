"""The Python side of bindings.py, which describes what it reads and prints."""

import json
import sys
import time

import gemcut

with gemcut.load(sys.argv[1], speculation=False) as model, model.session() as session:
    for line in sys.stdin:
        start = time.perf_counter()
        if line == "chat\n":
            list(model.chat("Hi", **json.loads(sys.argv[3])))
        else:
            session.rewind(0)
            for token in range(int(sys.argv[2])):
                session.step([token])
        print(time.perf_counter() - start, flush=True)
