"""The artifact's file changes under a running server."""

import shutil

from served import TEXT, complete, refusal, said, serving


def test_renaming_another_over_it_changes_nothing(gemcut, talker, scratch):
    live = shutil.copy(talker, scratch / "live.gemcut")
    with serving(gemcut, live, "--no-prefix-cache") as server:
        before = said(complete(server, "Hello"))
        live.touch()
        assert said(complete(server, "Hello")) == before
        (scratch / "new").write_text("another")
        (scratch / "new").rename(live)
        assert said(complete(server, "Hello")) == before


def test_writing_over_it_ends_the_server_with_the_cause(gemcut, talker, scratch):
    live = shutil.copy(talker, scratch / "live.gemcut")
    with serving(gemcut, live, status=1) as server:
        live.write_text("another")
        assert "live.gemcut was written over" in refusal(server, TEXT, {"prompt": "Hello"}, 503)["message"]
        server.process.wait(600)
        assert "live.gemcut was written over" in server.log()
