#!/usr/bin/env python3
"""Times `gemcut run` with and without speculative decoding, checks that the replies are equal, and prints a table.

It needs a trained chat model. The runs take turns, so that a machine's changing load falls on both.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

CODE = '''def summarise(orders):
    """Return the count, the total and the largest amount of the orders that were paid."""
    count = 0
    total = 0
    largest = None
    for order in orders:
        if order["status"] != "paid":
            continue
        amount = order["price"] * order["quantity"] - order.get("discount", 0)
        count += 1
        total += amount
        if largest is None or amount > largest:
            largest = amount
    return {"count": count, "total": total, "largest": largest}
'''

TASKS = {
    "Edit a function": [
        f"{CODE}\nRewrite this function with the variable `total` renamed to `revenue`.",
        "--temp",
        "0",
    ],
    "Write a story": ["Write a story about a lighthouse keeper.", "--temp", "0.8", "--seed", "1"],
}


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int
    accepted: int  # Draft tokens.
    rate: float  # Tokens per second.


def run(command: list[str]) -> Reply:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    speed = re.search(r"reply: (\d+) tokens, ([\d.]+) tokens/s", result.stderr)
    accepted = re.search(r"guessed ahead: (\d+)", result.stderr)
    if result.returncode != 0 or speed is None:
        sys.exit(f"speculation.py: gemcut gave no reply to time: {result.stderr.strip()}")
    return Reply(result.stdout, int(speed[1]), int(accepted[1]) if accepted else 0, float(speed[2]))


def measure(task: str, options: argparse.Namespace) -> str:
    command = [str(options.gemcut), "run", options.model, *TASKS[task], "--max-tokens", str(options.n), "--stats"]
    drafter = ["--draft", options.draft] if options.draft else []
    pairs = [(run([*command, "--no-speculation"]), run([*command, *drafter])) for _ in range(options.rounds)]
    if any(plain.text != fast.text for plain, fast in pairs):
        sys.exit(f"speculation.py: the replies differ in '{task}', which is a bug in gemcut; please report it")
    accepted = median(fast.accepted for _, fast in pairs)
    plain_rate = median(plain.rate for plain, _ in pairs)
    ratio = median(fast.rate / plain.rate for plain, fast in pairs)
    return f"| {task} | {pairs[0][0].tokens} | {accepted:.0f} | {plain_rate:.0f} | {ratio:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="anything that `gemcut run` takes")
    parser.add_argument("--draft", help="a draft model; without one, it uses prompt lookup")
    parser.add_argument("--gemcut", type=Path, default=Path("build/bin/gemcut"))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("-n", type=int, default=128, help="the most tokens in a reply")
    options = parser.parse_args()

    print("| Task | Tokens | Accepted | Plain, tokens per second | Ratio |", "| --- " * 5 + "|", sep="\n")
    for task in TASKS:
        print(measure(task, options))


if __name__ == "__main__":
    main()
