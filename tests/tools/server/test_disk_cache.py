"""The prefix cache of --cache-dir survives a restart, and whatever happens to its files."""

import json
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from served import TEXT, cached, complete, ids, said, serving
from server_process import Server

PROMPT = ids(0, 300)  # Four whole pages.


@pytest.fixture
def folder(scratch):
    return scratch / "kv"


@pytest.fixture
def ask_anew(shared_gemcut, talker, folder):
    """Asks a new server."""

    def ask(prompt, *flags, model=talker, **fields):
        with serving(shared_gemcut, model, "--cache-dir", folder, *flags) as server:
            answer = complete(server, prompt, **{"max_tokens": 8} | fields)
            assert server.metric("restored_tokens_total") == cached(answer)
            server.wait_for(lambda: not server.metric("kv_pages", '"used"'))
        return answer

    return ask


def files_in(folder):
    return sorted((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_mtime_ns)


def test_a_restored_prefix_gives_the_bits_of_a_recomputed_one(ask_anew, server):
    assert cached(ask_anew(PROMPT)) == 0
    for prompt, restored in [(PROMPT, 256), (PROMPT[:256], 192), (PROMPT[:150] + ids(1, 60), 128), (ids(2, 99), 0)]:
        answer = ask_anew(prompt)
        assert cached(answer) == restored
        assert said(answer) == said(complete(server, prompt, max_tokens=8, cache_prompt=False))


def test_a_short_prefix_in_memory_is_continued_from_disk(ask_anew, shared_gemcut, talker, folder):
    expected = said(ask_anew(PROMPT))
    for shared in (70, 190, 250):
        with serving(shared_gemcut, talker, "--cache-dir", folder) as server:
            complete(server, PROMPT[:shared], max_tokens=1, cache_prompt=False)
            answer = complete(server, PROMPT, max_tokens=8)
            assert (cached(answer), said(answer)) == (256, expected)
            assert said(complete(server, PROMPT, max_tokens=8)) == expected


def test_keys_salts_and_models_share_nothing_and_only_the_owner_may_enter(ask_anew, shared_gemcut, talker, folder):
    for expected in (0, 256):
        with serving(shared_gemcut, talker, "--cache-dir", folder, "--api-key", "one", "--api-key", "two") as server:
            for key, salt in [("one", ""), ("two", ""), ("two", "pepper")]:
                body = json.dumps({"prompt": PROMPT, "max_tokens": 1, "cache_salt": salt}).encode()
                assert cached(json.loads(server.fetch(TEXT, body, headers={"x-api-key": key})[1])) == expected
    (own,) = folder.iterdir()
    assert stat.S_IMODE(own.stat().st_mode) == 0o700 and len(list(own.iterdir())) == 2
    assert cached(ask_anew(PROMPT)) == 0


def test_another_artifact_of_the_same_checkpoint_restores_nothing(ask_anew, compiled, talker_folder):
    ask_anew(PROMPT)
    assert cached(ask_anew(PROMPT, model=compiled(talker_folder, "--kv", "f32"))) == 0


@pytest.mark.parametrize("damage", ["flip a bit", "cut", "empty", "grow", "swap"])
def test_a_damaged_or_foreign_file_is_dropped_and_written_again(ask_anew, folder, damage):
    expected = said(ask_anew(PROMPT))
    first_page, second_page = files_in(folder)[-1], files_in(folder)[-2]
    whole = second_page.read_bytes()
    damaged = {
        "flip a bit": whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:],
        "cut": whole[:-1],
        "empty": b"",
        "grow": whole + b"x",
        "swap": first_page.read_bytes(),
    }
    second_page.write_bytes(damaged[damage])
    answer = ask_anew(PROMPT)
    assert (cached(answer), said(answer)) == (64, expected)
    assert second_page.read_bytes() == whole


def test_a_kill_in_the_middle_of_writing_harms_nothing(ask_anew, shared_gemcut, talker, folder, server):
    prompt = ids(3, 6000)
    with (
        Server(shared_gemcut.command("serve", talker, "--cache-dir", folder), shared_gemcut.env) as killed,
        ThreadPoolExecutor() as client,
    ):
        client.submit(complete, killed, prompt, max_tokens=1)
        killed.wait_for(lambda: len(list(folder.glob("*/*/*/*"))) > 20)
        killed.send(signal.SIGKILL)
    (files_in(folder)[0].parent / "gemcut-0123abcd.partial").write_bytes(b"half a page")
    assert said(ask_anew(prompt)) == said(complete(server, prompt, max_tokens=8))
    assert not list(folder.rglob("*.partial"))


def test_the_folder_keeps_to_its_limit_and_spares_the_users_files(ask_anew, folder):
    ask_anew(PROMPT)
    limit = int(2.5 * sum(path.stat().st_size for path in files_in(folder)))
    (folder / "notes.txt").write_text("mine")
    for seed in (4, 5, 6):
        ask_anew(ids(seed, 300), "--cache-size", limit)
        assert sum(path.stat().st_size for path in files_in(folder / "gemcut-kv")) <= limit
    assert cached(ask_anew(ids(6, 300), "--cache-size", limit)) == 256
    assert cached(ask_anew(PROMPT, "--cache-size", limit)) == 0
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_deleted_under_the_server_comes_back_private(shared_gemcut, talker, folder):
    with serving(shared_gemcut, talker, "--cache-dir", folder) as server:
        shutil.rmtree(folder)
        complete(server, PROMPT, max_tokens=1)
    assert files_in(folder) and stat.S_IMODE((folder / "gemcut-kv").stat().st_mode) == 0o700


def test_a_link_in_place_of_its_own_folder_is_refused(gemcut, talker, folder, scratch):
    folder.mkdir()
    (folder / "gemcut-kv").symlink_to(scratch)
    assert "not a folder of this user's own" in gemcut.error("serve", talker, "--port", 0, "--cache-dir", folder)
