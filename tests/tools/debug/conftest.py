import pytest


@pytest.fixture
def open_page(browser, shared_gemcut, scratch):
    """open_page(model, *flags) gives the page, which must throw nothing and fetch nothing."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 860})
    context.set_default_timeout(60_000)
    faults = []

    def load(model, *flags):
        file = scratch / "page.html"
        shared_gemcut("inspect", model, "--html", file, *flags)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        return page

    yield load
    context.close()
    assert not faults
