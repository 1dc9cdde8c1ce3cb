from skcfl import read_weights

EXPECTED_WARNINGS = "Kept the starting weights"


def check(page):
    assert page.live.predict(page.requests(200)).tolist().count(3) > 180
    shipped = read_weights("live.json")
    assert max(page.models, key=lambda name: shipped[f"text.system:{name}"]) == "new"
