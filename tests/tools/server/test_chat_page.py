"""The chat page at /, in headless Chromium."""

import json

import pytest
from media_requests import MEDIA, TOWERS, user
from served import CHAT, serving

pytestmark = pytest.mark.extra

MARKDOWN = """# A plan
Some **bold *and* slanted** text, `a < b`, snake_case_name and [a link](https://example.invalid/a).

3. First
   - inner
4. Second

```html
<b>code</b>
```
| Name | Size |
| --- | ---: |
| a | 1 |

> Quoted
"""
HOSTILE = (
    "<img src=x onerror=\"document.title='taken'\"><script>document.title='taken'</script> "
    "[click](javascript:alert(1)) ![leak](https://example.invalid/secret.png)"
)


@pytest.fixture
def visit(browser):
    """visit(server) gives its page, which must throw nothing and ask no other host for anything."""
    context = browser.new_context(viewport={"width": 900, "height": 800})
    context.set_default_timeout(60_000)
    faults = []

    def load(server):
        page, root = context.new_page(), server.url.removesuffix("v1")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: request.url.startswith((root, "data:")) or faults.append(request.url))
        page.goto(root)
        return page

    yield load
    context.close()
    assert not faults


def say(page, text):
    page.locator("#model option").wait_for(state="attached")
    page.fill("#message", text)
    page.press("#message", "Enter")
    page.get_by_role("button", name="Send").wait_for()


def add_fields(page, **fields):
    page.route(f"**{CHAT}", lambda route: route.continue_(post_data=json.dumps(route.request.post_data_json | fields)))


def dictate(page, *deltas):
    events = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    usage = {"prompt_tokens": 5, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 0}}
    events += f"data: {json.dumps({'choices': [], 'usage': usage})}\n\ndata: [DONE]\n\n"
    page.route(f"**{CHAT}", lambda route: route.fulfill(body=events, content_type="text/event-stream"))


def test_a_conversation_with_a_key_and_an_image_has_the_apis_replies(visit, shared_gemcut, compiled):
    flags = ("--api-key", "sesame", "--alias", "<b>tiny", "--temp", 1, "-n", 30)
    with serving(shared_gemcut, compiled(TOWERS / "gemma4_e2b"), *flags) as server:
        page = visit(server)
        page.fill("#key", "sesame")
        page.press("#key", "Enter")
        page.get_by_role("button", name="Image").wait_for()
        assert page.inner_text("#model") == "<b>tiny"
        page.set_input_files("#files", MEDIA / "wide.png")
        page.locator("#attached img").wait_for()
        add_fields(page, seed=3)
        say(page, "Hi")
        body = json.dumps({"messages": [user("wide.png", "Hi")], "seed": 3, "enable_thinking": True}).encode()
        expected = json.loads(server.fetch(CHAT, body, headers={"X-Api-Key": "sesame"})[1])
        reply = expected["choices"][0]["message"]["content"]
        assert f"Prompt: {expected['usage']['prompt_tokens']} tokens (0 cached)" in page.inner_text(".speed")
        with page.expect_request(f"**{CHAT}") as second:
            say(page, "And?")
        assert [message["content"] for message in second.value.post_data_json["messages"][1:]] == [reply, "And?"]
        assert "(0 cached)" not in page.locator(".speed").last.inner_text()


def test_a_reply_is_markdown_after_its_thought(visit, server):
    page = visit(server)
    dictate(page, {"reasoning_content": "Let me *see*."}, *({"content": line} for line in MARKDOWN.splitlines(True)))
    say(page, "Hi")
    expected = {
        "details div": ["Let me *see*."],
        ".answer h1": ["A plan"],
        "strong": ["bold and slanted"],
        "em": ["and"],
        "p code": ["a < b"],
        "a[href='https://example.invalid/a']": ["a link"],
        "ol[start='3'] > li > p": ["First", "Second"],
        "ol ul li": ["inner"],
        "pre": ["<b>code</b>"],
        "th, td": ["Name", "Size", "a", "1"],
        "blockquote": ["Quoted"],
    }
    assert {selector: page.locator(selector).all_text_contents() for selector in expected} == expected


def test_a_reply_and_a_message_stay_text(visit, server):
    page = visit(server)
    dictate(page, {"reasoning_content": HOSTILE}, {"content": HOSTILE})
    say(page, HOSTILE)
    assert page.inner_text(".user") == HOSTILE and HOSTILE.partition(" ![")[0] in page.inner_text(".answer")
    assert page.locator("main img, main script, a[href^=javascript]").count() == 0 and page.title() == "gemcut"


def test_a_refused_message_goes_back_to_the_composer(visit, gemcut, talker):
    with serving(gemcut, talker, "--ctx-size", 64) as server:
        page = visit(server)
        say(page, "abc " * 100)
        assert "context of 64" in page.inner_text("#error")
        assert page.input_value("#message") == "abc " * 100 and page.locator("article").count() == 0


def test_stop_ends_the_reply_on_the_server(visit, server):
    page = visit(server)
    add_fields(page, ignore_eos=True, max_tokens=-1, n=16)
    page.fill("#message", "Hi")
    page.press("#message", "Enter")
    page.locator(".answer > *").first.wait_for(state="attached")
    page.get_by_role("button", name="Stop").click()
    page.get_by_text("Stopped").wait_for()
    server.wait_for(lambda: server.metric("replies_running") == 0)
    assert server.metric("reply_tokens_total") < 16 * 30_000
