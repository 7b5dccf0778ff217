import re
from pathlib import Path

import pytest
import torch

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["rsa.md", "your-network.md"])
def test_the_examples_run_and_find_the_map(page):
    torch.manual_seed(0)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)), names)
    assert (names["result"].table["p"] < 0.05).all()
