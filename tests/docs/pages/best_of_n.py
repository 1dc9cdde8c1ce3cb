import numpy as np


def check(page):
    assert (
        page.liked[page.new, page.picks].mean() > page.liked[page.new, page.judged[page.new]].mean()
    )
    assert page.report.verdict == "better"
    earned = page.liked[np.arange(4000, 7000), page.policy.predict(page.later)].mean()
    assert page.report.value.low < earned < page.report.value.high
