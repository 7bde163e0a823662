import doctest
import re

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_are_true(project, page):
    blocks = re.findall(r"^```pycon\n(.*?)^```$", (project / page).read_text("utf-8"), re.M | re.S)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted > 0
    assert failed == 0
