"""Moving about the page of gemcut inspect --html."""


def follow(page, name, then):
    page.get_by_role("link", name=name, exact=True).first.click()
    return page.wait_for_selector(then)
