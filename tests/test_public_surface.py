import ast
import re
import subprocess
import sys
from fnmatch import fnmatchcase

import pytest

from tests.public_surface import PACKAGES, ROOT, described, present, released


def gone_unannounced(before, now, changelog):
    """What is gone or changed, and not named in backticks. There `ppo_*` names several."""
    words = re.findall(r"\*?\w+\*?", " ".join(re.findall(r"`([^`]+)`", changelog)))
    names = before.keys() - now.keys()
    gone = [name for name in names if name.rpartition(".")[0] not in names]  # and not its methods
    for name in before.keys() & now.keys():
        for part in before[name] - {"*", "**"}:
            is_passed_on = "**" in now[name] and not part[0].isdigit()
            if not is_passed_on and not {part, f"{part}="} & now[name]:
                gone.append(f"{name}: {part}")
    last_word = {one: re.findall(r"\w+", one)[-1] for one in gone}
    return sorted(one for one in gone if not any(fnmatchcase(last_word[one], w) for w in words))


def test_the_changelog_names_all_of_the_last_release_that_is_gone():
    pytest.importorskip("highway_env", reason="needs the extra `highway`")
    newest = (ROOT / "docs/changelog.md").read_text("utf-8").split("\n## ")[1]
    assert gone_unannounced(released(), present(), newest) == []


@pytest.mark.parametrize(
    ("later", "changelog", "passes"),
    [
        (lambda a, b=1, c=2, *, d=3: None, "", True),
        (lambda a=0, b=1: None, "", True),
        (lambda a, b: None, "", False),
        (lambda a, c=2, b=1: None, "", False),
        (lambda a, **others: None, "", False),
        (lambda a: None, "b is `a` no more", False),
        (lambda a: None, "`f(b=1)` is gone", True),
    ],
)
def test_a_changed_signature_needs_its_line(later, changelog, passes):
    before, now = (described("f", one) for one in (lambda a, b=1: None, later))
    assert (gone_unannounced(before, now, changelog) == []) == passes


def test_every_package_says_what_it_exports():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("__init__.py")]
    names = {file: ast.dump(ast.parse(file.read_text("utf-8"))) for file in files}
    assert [file for file in files if "id='__all__', ctx=Store()" not in names[file]] == []


def test_help_and_recordings_load_no_deep_learning_framework():
    code = (
        "import sys, experiments.cli; assert not {'numba', 'hydra'} & set(sys.modules); "
        "import hrl.driving.recordings, planners; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
