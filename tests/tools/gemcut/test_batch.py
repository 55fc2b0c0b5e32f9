"""`gemcut batch` answers a file in OpenAI's batch format as the server would, and can be stopped at any point."""

import json
import signal
import subprocess
import time

import pytest
from openai.types.chat import ChatCompletion
from served import CHAT, HELLO, TEXT, serving, write_long_talker
from tiny_adapters import TinyAdapter


@pytest.fixture(scope="module")
def model(compiled, tmp_path_factory):
    return compiled(write_long_talker(tmp_path_factory.mktemp("batch") / "talker"))


def chat(number, **fields):
    body = HELLO | {"messages": [{"role": "user", "content": f"Hello {number}"}]} | fields
    return {"custom_id": f"chat é{number}", "method": "POST", "url": CHAT, "body": body}


def write(path, requests):
    path.write_text("".join(json.dumps(request) + "\n" for request in requests))
    return path


def results(text):
    return [json.loads(line) for line in text.splitlines()]


def choices(lines):
    return [(line["custom_id"], line["response"]["body"]["choices"]) for line in lines]


def test_results_are_the_servers_in_the_order_of_the_requests(gemcut, model, scratch):
    requests = [chat(i, max_tokens=40 - i, stream=i == 3) for i in range(30)]
    requests.append({"custom_id": "text", "url": TEXT, "body": {"prompt": "abc", "temperature": 0}})
    file = write(scratch / "in.jsonl", requests)
    printed = results(gemcut("batch", model, file).stdout)
    with serving(gemcut, model) as server:
        expected = [(r["custom_id"], server.post(r["url"], r["body"] | {"stream": False})["choices"]) for r in requests]
    assert choices(printed) == expected
    assert ChatCompletion.model_validate(printed[0]["response"]["body"]) and printed[0]["error"] is None
    file.write_text("\ufeff" + file.read_text().replace("\n", "\r\n\r\n"), "utf-16-le")
    gemcut("batch", model, file, "-o", scratch / "out.jsonl")
    assert choices(results((scratch / "out.jsonl").read_text())) == expected


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_was_stopped_goes_on_and_keeps_its_results(gemcut, model, scratch, stop):
    file, output = write(scratch / "in.jsonl", [chat(i, max_tokens=300) for i in range(40)]), scratch / "out.jsonl"
    with subprocess.Popen(gemcut.command("batch", model, file, "-o", output, "--parallel", 1), env=gemcut.env) as first:
        while first.poll() is None and not (output.exists() and output.read_text().count("\n") > 2):
            time.sleep(0.002)
        first.send_signal(stop)
    kept = output.read_text().split("\n")[:-1]
    output.write_text("\n".join([*kept, kept[0][:50]]))
    assert f"has {len(kept)} of the 40" in gemcut("batch", model, file, "-o", output).stderr and len(kept) < 40
    assert set(kept) < set(output.read_text().splitlines())
    assert choices(results(output.read_text())) == choices(results(gemcut("batch", model, file).stdout))


def test_a_failed_request_has_its_error_and_is_tried_again(gemcut, model, scratch):
    file, output = write(scratch / "in.jsonl", [chat(0), chat(1, temperature="hot")]), scratch / "out.jsonl"
    assert "1 of 2 requests failed" in gemcut.error("batch", model, file, "-o", output)
    first, failed = results(output.read_text())
    assert failed["response"]["status_code"] == 400 and failed["response"]["body"]["error"]["param"] == "temperature"
    gemcut("batch", model, write(file, [chat(0), chat(1)]), "-o", output)
    assert results(output.read_text())[0] == first and results(output.read_text())[1]["response"]["status_code"] == 200


def test_no_file_is_replaced_or_taken_for_results_of_something_else(gemcut, model, scratch):
    file, output, notes = write(scratch / "in.jsonl", [chat(0)]), scratch / "out.jsonl", scratch / "notes"
    gemcut("batch", model, file, "-o", output)
    notes.write_text("mine")
    before = [path.read_bytes() for path in (file, output, notes)]
    assert "no result" in gemcut.error("batch", model, file, "-o", notes)
    gemcut.error("batch", model, file, "-o", file, status=2)
    assert "other flags" in gemcut.error("batch", model, file, "-o", output, "--temp", 1)
    assert "another request" in gemcut.error("batch", model, write(scratch / "new", [chat(0, seed=2)]), "-o", output)
    assert [path.read_bytes() for path in (file, output, notes)] == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "JSON"),
        ("[]", "no request"),
        (json.dumps(chat(0)), "custom_id of line 1"),
        (json.dumps(chat(1) | {"url": "/health"}), "url"),
    ],
)
def test_a_bad_line_is_named_before_any_work(gemcut, scratch, line, cause):
    file = scratch / "in.jsonl"
    file.write_text(f"{json.dumps(chat(0))}\n\n{line}\n")
    error = gemcut.error("batch", "no such model", file)
    assert "line 3 of" in error and cause in error


def test_results_of_an_adapter_that_was_trained_again_are_not_mixed(gemcut, scratch):
    talker, adapter = write_long_talker(scratch / "talker"), TinyAdapter("gemma3")
    file, output = write(scratch / "in.jsonl", [chat(0, max_tokens=2)]), scratch / "out.jsonl"
    flags = (file, "-o", output, "--lora", adapter.save(scratch / "adapter"))
    gemcut("batch", talker, *flags)
    assert "has 1 of the 1" in gemcut("batch", talker.rename(scratch / "renamed"), *flags).stderr
    adapter.config["lora_alpha"] *= 2
    adapter.save(scratch / "again").joinpath("adapter_config.json").replace(scratch / "adapter/adapter_config.json")
    assert "other weights" in gemcut.error("batch", scratch / "renamed", *flags)
