"""Stands in for every program that the comparison runs. It takes its role from its path, and logs each call."""

import json
import sys
import time
from pathlib import Path

program, arguments = Path(sys.argv[1]), sys.argv[2:]
owner, home = program.parent.name, program.parent.parent


def flag(name, default="0"):
    return arguments[arguments.index(name) + 1] if name in arguments else default


def log(**call):
    """Gives the number of earlier calls like this one."""
    path = home / "calls.jsonl"
    earlier = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    with path.open("a") as file:
        print(json.dumps(call | {"arguments": arguments}), file=file)
    return sum(old["setting"] == call["setting"] and old["depth"] == call["depth"] for old in earlier)


def rates(setting, prompt, generated, depth):
    """A list of rates has one for each round."""
    turn = log(setting=setting, prompt=prompt, generated=generated, depth=depth)
    pair = json.loads((home / "rates.json").read_text())[setting + " deep" * (depth > 0)]
    return [rate[turn % len(rate)] if isinstance(rate, list) else rate for rate in pair]


def bench(setting, **fields):
    prompt, generated = int(flag("-p")), int(flag("-n"))
    prefill, decode = rates(setting, prompt, generated, int(flag("-d")))
    tests = [{"n_prompt": prompt, "n_gen": 0, "avg_ts": prefill}, {"n_prompt": 0, "n_gen": generated, "avg_ts": decode}]
    print(json.dumps([test | fields for test in tests if test["n_prompt"] or test["n_gen"]]), flush=True)


if program.name == "gemcut-compile":
    Path(flag("-o")).write_text(flag("--cpu").replace("native", "avx512"))
elif owner == "gemcut" and arguments[0] == "run":
    print("[prompt: 21 tokens, 0 cached | reply: 1 tokens]", file=sys.stderr)
    print("A")
elif owner in ("gemcut", "old"):
    ballast = b"x" * 30_000_000
    time.sleep(0.05)
    sizes = {"model_n_params": 10**9, "dense_weight_bytes": 2 * 10**9, "expert_weight_bytes": 0}
    cache = {"kv_global_bytes": 15_000_000, "kv_sliding_bytes": 5_000_000}
    bench(f"{owner} x{flag('--sequences')}", target=Path(arguments[1]).read_text(), **sizes, **cache)
elif "--help" in arguments:
    print("--repack <0|1>")
elif program.name == "llama-sweep-bench":
    batch, generated, depth = int(flag("-ub")), int(flag("-n")), int(flag("-ub")) * int(flag("--sweep-stride"))
    deep = rates(f"ik {flag('-fa')}{int('-rtr' in arguments)}", batch, generated, depth)
    for n_kv, (prefill, decode) in {0: (9999, 9999), depth: deep}.items():
        row = {"pp": batch, "tg": generated, "n_kv": n_kv, "speed_pp": prefill, "speed_tg": decode}
        print(json.dumps({"n_kv_max": int(flag("-c"))} | row), file=sys.stderr)
else:
    starts_at_once = flag("--repack", "1") == "0" and flag("-fa") == "1"
    if flag("-p") == "21" and not starts_at_once:
        time.sleep(60)
    bench(f"{owner} {flag('-fa')}{flag('-rtr', '')}")
