import ast
import re
import subprocess
import sys

import pytest

from tests import public_surface
from tests.public_surface import MODULES, PACKAGES, ROOT, lacking, present, promised

pytest.importorskip("highway_env", reason="needs the extra `highway`")


def test_nothing_that_was_promised_is_gone():
    assert lacking(promised(), present()) == []


def test_nothing_becomes_public_by_accident():
    assert present() == promised(), "if it is meant to: python -m tests.public_surface"


@pytest.mark.parametrize(
    ("later", "keeps"),
    [
        (lambda a, b=1, c=2, *, d=3: None, True),
        (lambda a=0, b=1: None, True),
        (lambda a, b: None, False),
        (lambda a, c=2, b=1: None, False),
        (lambda a, *, b=1: None, False),
        (lambda x, b=1: None, False),
    ],
)
def test_a_changed_signature_is_noticed(later, keeps):
    before, after = (public_surface._described("f", f) for f in (lambda a, b=1: None, later))
    assert (lacking(before, after) == []) == keeps


def test_every_package_says_what_it_exports():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("__init__.py")]
    names = {file: ast.dump(ast.parse(file.read_text("utf-8"))) for file in files}
    assert [file for file in files if "id='__all__', ctx=Store()" not in names[file]] == []


def test_the_api_reference_shows_exactly_the_public_modules():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/api/*.md"))
    assert sorted(re.findall(r"(?m)^::: (.*)", pages)) == sorted(MODULES)


def test_help_and_recordings_load_no_deep_learning_framework():
    code = (
        "import sys, experiments.cli; assert not {'numba', 'hydra'} & set(sys.modules); "
        "import hrl.driving.recordings, planners; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
