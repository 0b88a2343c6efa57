import pytest

from experiments.cli import main


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env.max_ticks=10000000000000", "max_ticks=10000000000000 would need"),
        ("env=shared_driving env.max_ticks=10000000000000", "max_ticks=10000000000000 would need"),
        ("video.format=gif video.episodes=[9999]", "video.episodes names 9999, but the last is"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused_before_the_training(
    overrides, message, tmp_path, capsys
):
    assert main(f"train experiment=smoke {overrides} out={tmp_path / 'run'}".split()) == 1
    said = capsys.readouterr().err
    assert message in said
    assert "Learning from" not in said
    assert not (tmp_path / "run").exists()
